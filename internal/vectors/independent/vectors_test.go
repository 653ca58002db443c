package independent

import (
	"bytes"
	"encoding/hex"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var vectors = os.DirFS("../../../testdata/vectors")

func load[T any](name string) T { return decode[T](must(fs.ReadFile(vectors, name))) }

func unhex(text string) []byte { return must(hex.DecodeString(text)) }

type keyVectors struct {
	StoreID   string `json:"store_id"`
	LogID     string `json:"log_id"`
	PublicKey string `json:"public_key"`
	MasterKey string `json:"master_key"`
	Keys      []struct{ Purpose, Subject, Key, Stored string }
}

// add files a subject's key under its id, and a log's under its purpose.
func (k keyring) add(purpose, subject string, key []byte) {
	switch purpose {
	case "subject":
		k[subject] = key
	case "values":
		k["log"] = key
	default:
		k[purpose] = key
	}
}

func vectorKeys(t *testing.T) (keyVectors, keyring) {
	t.Helper()
	file, keys := load[keyVectors]("keys.json"), keyring{}
	for _, vector := range file.Keys {
		id := file.LogID
		if vector.Purpose == "store" {
			id = file.StoreID
		}
		key := unwrap(unhex(file.MasterKey), unhex(vector.Stored), id, vector.Purpose, vector.Subject)
		if !bytes.Equal(key, unhex(vector.Key)) {
			t.Fatalf("the %s key unwraps to another key", vector.Purpose)
		}
		keys.add(vector.Purpose, vector.Subject, key)
	}
	return file, keys
}

func TestAliasVectors(t *testing.T) {
	file, keys := vectorKeys(t)
	type aliasVector struct {
		alias
		Value, Sealed string
		LookupHash    string `json:"lookup_hash"`
		LateHash      string `json:"late_hash"`
	}
	for _, want := range load[[]aliasVector]("aliases.json") {
		got := want
		got.Value = want.open(keys, file.LogID, unhex(want.Sealed))
		got.LookupHash, got.LateHash = want.lookupHash(keys["alias"], want.Value), keyedHash(keys["late"], want.Kind, want.Source, want.Value)
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestRecordVectors(t *testing.T) {
	file, keys := vectorKeys(t)
	v := verifyArchive(must(fs.Sub(vectors, "archive")), file.PublicKey)
	if len(v.lines) != 9 {
		t.Fatalf("the archive has %d records, want 9", len(v.lines))
	}
	afterErasure := maps.Clone(keys)
	for _, subject := range decode[erasureNotice](v.statement(v.glob("erasures/*")[0], "lethe erasure v1")).Subjects {
		delete(afterErasure, subject)
	}
	type recordVector struct {
		Name, Record, Leaf, Root, Read string
		ReadErased                     string `json:"read_after_erasure"`
	}
	for i, want := range load[[]recordVector]("records.json") {
		if i == len(v.lines) {
			v.append(want.Record)
		}
		got := recordVector{want.Name, v.lines[i], hex.EncodeToString(sum([]byte{0}, []byte(v.lines[i]))),
			hex.EncodeToString(rootOf(v.lines[:i+1])), keys.read(v.lines[i]), afterErasure.read(v.lines[i])}
		if got != want {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
	}
}

// rootOf is the page's own definition of the tree.
func rootOf(lines []string) []byte {
	if len(lines) == 1 {
		return sum([]byte{0}, []byte(lines[0]))
	}
	left := 1
	for 2*left < len(lines) {
		left *= 2
	}
	return sum([]byte{1}, rootOf(lines[:left]), rootOf(lines[left:]))
}

func TestChangedEventDoesNotOpen(t *testing.T) {
	_, keys := vectorKeys(t)
	line := load[[]struct{ Record string }]("records.json")[1].Record
	if attempt(func() { keys.read(strings.Replace(line, `"admin"`, `"guest"`, 1)) }) == nil {
		t.Error("the envelopes of a changed event open")
	}
}

func TestChangedVectorArchiveFails(t *testing.T) {
	failsWhenChanged(t, must(fs.Sub(vectors, "archive")), load[keyVectors]("keys.json").PublicKey)
}

// failsWhenChanged changes each file of an archive with two or more segments.
func failsWhenChanged(t *testing.T, archive fs.FS, publicKey string) {
	t.Helper()
	files := fstest.MapFS{}
	err := fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		// Names and late hashes are no part of the history.
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "names/") && path.Ext(name) != ".late" {
			files[name] = &fstest.MapFile{Data: must(fs.ReadFile(archive, name))}
		}
		return err
	})
	verify := func() error { return attempt(func() { verifyArchive(files, publicKey) }) }
	if err != nil || verify() != nil {
		t.Fatalf("before any change: %v, %v", err, verify())
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		for _, at := range []int{0, len(file.Data) / 2, len(file.Data) - 3} {
			file.Data[at] ^= 1
			if verify() == nil {
				t.Errorf("byte %d of %s was changed, and the archive verifies", at, name)
			}
			file.Data[at] ^= 1
		}
		// Nothing in an archive names its last prune notice, or every checkpoint.
		if slices.Contains([]string{".manifest", ".zst", ".index"}, path.Ext(name)) || path.Base(name) == "0000000000001.pruned" {
			delete(files, name)
			if verify() == nil {
				t.Errorf("%s is missing, and the archive verifies", name)
			}
			files[name] = file
		}
	}
}
