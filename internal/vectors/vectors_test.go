package vectors

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

var update = flag.Bool("update", false, "rewrite testdata/vectors")

const folder = "../../testdata/vectors"

// freeze compares a file with what the code makes now.
func freeze[T any](t *testing.T, name string, made T) {
	t.Helper()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	testkit.Check(t, encoder.Encode(made))
	path := filepath.Join(folder, name)
	if *update {
		testkit.Check(t, os.WriteFile(path, text.Bytes(), 0o644))
	}
	want := slices.Collect(bytes.Lines(must(os.ReadFile(path))))
	got := slices.Collect(bytes.Lines(text.Bytes()))
	for i := range min(len(got), len(want)) {
		if !bytes.Equal(got[i], want[i]) {
			t.Fatalf("%s, line %d:\n got %swant %s", name, i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s has %d lines, and the code makes %d", name, len(want), len(got))
	}
}

// frozen reads a file, for the values in it that are random and cannot be made again.
func frozen[T any](t *testing.T, name string) (value T) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, name))
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if !*update {
		testkit.Check(t, err)
	}
	return value
}

type keyVectors struct {
	StoreID     string      `json:"store_id"`
	LogID       string      `json:"log_id"`
	PublicKey   string      `json:"public_key"`
	MasterKey   string      `json:"master_key"`
	MasterKeyID string      `json:"master_key_id"`
	Keys        []keyVector `json:"keys"`
}

type keyVector struct {
	Purpose seal.Purpose `json:"purpose"`
	Subject string       `json:"subject,omitempty"`
	Key     string       `json:"key"`
	Stored  string       `json:"stored"`
}

func TestKeys(t *testing.T) {
	secret := hex.EncodeToString(fixedKey("master")[:])
	t.Setenv("VECTOR_KEY", secret)
	master := must(masterkey.Env("VECTOR_KEY").Open(t.Context(), false))
	old := frozen[keyVectors](t, "keys.json").Keys
	made := keyVectors{storeID, logID, newHistory(t).signer.PublicKey, secret, master.ID(), nil}
	for i, slot := range []seal.Slot{
		{LogID: storeID, Purpose: seal.PurposeStore},
		{LogID: logID, Purpose: seal.PurposeSigning},
		{LogID: logID, Purpose: seal.PurposeHead},
		{LogID: logID, Purpose: seal.PurposeAlias},
		{LogID: logID, Purpose: seal.PurposeLate},
		{LogID: logID, Purpose: seal.PurposeValues},
		{LogID: logID, Purpose: seal.PurposeSubject, Subject: ana},
		{LogID: logID, Purpose: seal.PurposeSubject, Subject: ben},
	} {
		key := fixedKey(string(slot.Purpose))
		if slot.Subject != "" {
			key = fixedKey(slot.Subject)
		}
		stored := must(seal.Wrap(t.Context(), master, slot, key))
		if i < len(old) {
			stored = must(hex.DecodeString(old[i].Stored))
		}
		if got, err := seal.Unwrap(t.Context(), master, slot, stored); err != nil || *got != *key {
			t.Errorf("the stored key of %+v does not unwrap to its key: %v", slot, err)
		}
		made.Keys = append(made.Keys, keyVector{slot.Purpose, slot.Subject, hex.EncodeToString(key[:]), hex.EncodeToString(stored)})
	}
	freeze(t, "keys.json", made)
}

type aliasVector struct {
	model.Alias
	Subject    string `json:"subject"`
	Own        bool   `json:"own"`
	LookupHash string `json:"lookup_hash"`
	LateHash   string `json:"late_hash"`
	Sealed     string `json:"sealed"`
}

func TestAliases(t *testing.T) {
	old := frozen[[]aliasVector](t, "aliases.json")
	var made []aliasVector
	person := native(`{"source":"billing-api","action":"a","actor":{"id":"u_17","login":"Ana","email":"Ana.Groß@Example.org"}}`).People[0]
	for i, alias := range person.Aliases {
		place := seal.AliasPlace{LogID: logID, Subject: seal.Owner{ID: ana, Key: fixedKey(ana)}, Kind: alias.Kind, Source: alias.Source, Own: i == 0}
		sealed := must(place.Seal(alias.Value))
		if i < len(old) {
			sealed = must(hex.DecodeString(old[i].Sealed))
		}
		if got, err := place.Open(sealed); err != nil || got != alias.Value {
			t.Errorf("the sealed %s opens as %q, %v", alias.Kind, got, err)
		}
		made = append(made, aliasVector{alias, ana, place.Own,
			seal.LookupHash(fixedKey("alias"), alias), seal.LateHash(fixedKey("late"), alias), hex.EncodeToString(sealed)})
	}
	freeze(t, "aliases.json", made)
}

type recordVector struct {
	Name   string `json:"name"`
	Event  string `json:"event"`
	Record string `json:"record"`
	Leaf   string `json:"leaf"`
	// Root is that of the tree that ends with this record.
	Root string `json:"root"`
	Read string `json:"read"`
	// ReadErased is without the key of the subject that the log erases.
	ReadErased string `json:"read_after_erasure"`
}

func TestRecords(t *testing.T) {
	live := record.Keys{record.LogOwner: {Key: fixedKey("values")}, ana: {Key: fixedKey(ana)}, ben: {Key: fixedKey(ben)}}
	afterErasure := maps.Clone(live)
	afterErasure[ana] = record.KeyState{Erased: true}
	read := func(line string, keys record.Keys) string {
		return string(must(must(must(record.Parse(line)).Open(keys)).JSON()))
	}

	// Reading is checked on its own: it must hold even if writing has changed.
	for _, vector := range frozen[[]recordVector](t, "records.json") {
		if got := read(vector.Record, live); got != vector.Read {
			t.Errorf("%s:\n got %s\nwant %s", vector.Name, got, vector.Read)
		}
	}
	h := newHistory(t)
	var made []recordVector
	for i, event := range h.events {
		made = append(made, recordVector{h.names[i], h.drafts[i].Text, event.Line,
			hex.EncodeToString(event.Leaf[:]), hex.EncodeToString(h.roots[i][:]), read(event.Line, live), read(event.Line, afterErasure)})
	}
	freeze(t, "records.json", made)
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testkit.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
	return files
}

func TestArchive(t *testing.T) {
	h, dir := newHistory(t), filepath.Join(folder, "archive")
	if *update {
		testkit.Check(t, os.RemoveAll(dir))
		testkit.Check(t, os.CopyFS(dir, os.DirFS(h.archive)))
	}
	report := must(segment.VerifyArchive(t.Context(), archive.Dir(dir), model.VerifyOptions{PublicKey: h.signer.PublicKey}))
	if !report.OK || report.Events != 9 || report.Segments != 2 || report.Checkpoints != 4 {
		t.Errorf("the frozen archive verifies as %+v", report)
	}
	got, want := filesIn(t, h.archive), filesIn(t, dir)
	for name := range want {
		if got[name] != want[name] {
			t.Errorf("%s:\n got %q\nwant %q", name, got[name], want[name])
		}
	}
	if len(got) != len(want) {
		t.Errorf("the code writes %d files, want %d", len(got), len(want))
	}
}
