package independent

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"
)

var hasher = rfc6962.DefaultHasher

type verifier struct {
	archive               fs.FS
	key                   note.Verifier
	origin, logID, folder string

	// roots are the checkpoints' root hashes, by size.
	roots map[uint64][]byte
	tree  *compact.Range
	lines []string
}

// verifyArchive follows the steps under "An archive".
func verifyArchive(archive fs.FS, publicKey string) *verifier {
	key := must(note.NewVerifier(publicKey))
	origin := strings.Split(key.Name(), "/")
	need(len(origin) == 4 && origin[0] == "lethe", "the key's name is not an origin")
	v := &verifier{
		archive: archive, key: key, origin: key.Name(), logID: origin[2], folder: path.Join("logs", origin[2], origin[3]),
		roots: map[uint64][]byte{}, tree: (&compact.RangeFactory{Hash: hasher.HashChildren}).NewEmptyRange(0),
	}
	need(string(v.file("lethe-store")) == "lethe archive v1\n"+origin[1]+"\n", "the archive is another store's")

	for _, name := range v.glob("checkpoints/*/*/*.checkpoint") {
		size, root := v.checkpoint(v.file(name))
		down := fmt.Sprintf("%010x", 1<<40-1-size)
		need(name == fmt.Sprintf("%s/checkpoints/%s/%s/%s-%d.checkpoint", v.folder, down[:4], down[4:7], down[7:], size), "a checkpoint has another's name")
		v.roots[size] = root
	}
	need(len(v.roots) > 0, "there is no checkpoint")

	var firsts []uint64
	for _, name := range append(v.glob("segments/*.manifest"), v.glob("segments/*.pruned")...) {
		firsts = append(firsts, number(name))
	}
	firsts = slices.Compact(slices.Sorted(slices.Values(firsts)))
	for i, first := range firsts {
		v.segment(first, i == len(firsts)-1)
	}
	for _, name := range v.glob("notices/*.notice") {
		need(decode[eventNotice](v.statement(name, "lethe event v1")).Seq == number(name), "an event's notice has another's name")
	}
	for _, name := range v.glob("erasures/*.notice") {
		need(decode[erasureNotice](v.statement(name, "lethe erasure v1")).Seq == number(name), "an erasure notice has another's name")
	}
	return v
}

func (v *verifier) file(name string) []byte { return must(fs.ReadFile(v.archive, name)) }

func (v *verifier) glob(pattern string) []string {
	return must(fs.Glob(v.archive, v.folder+"/"+pattern))
}

func number(name string) uint64 { return must(strconv.ParseUint(path.Base(name)[:13], 10, 64)) }

func (v *verifier) open(signed []byte) []string {
	opened := must(note.Open(signed, note.VerifierList(v.key)))
	must(base64.StdEncoding.Strict().DecodeString(opened.Sigs[0].Base64))
	lines := strings.Split(opened.Text, "\n")
	need(len(lines) == 4, "a note is not three lines")
	return lines
}

func (v *verifier) checkpoint(signed []byte) (size uint64, root []byte) {
	lines := v.open(signed)
	need(lines[0] == v.origin, "a checkpoint has another origin")
	return must(strconv.ParseUint(lines[1], 10, 40)), must(base64.StdEncoding.DecodeString(lines[2]))
}

func (v *verifier) statement(name, kind string) []byte {
	lines := v.open(v.file(name))
	need(lines[0] == kind && lines[1] == v.origin, "a note is of another kind or origin")
	return []byte(lines[2])
}

type eventNotice struct {
	Seq    uint64 `json:"seq"`
	Record string `json:"record"`
}

type erasureNotice struct {
	Seq      uint64
	Subjects []string
}

type dataFile struct {
	SHA256 string
	Size   int
}

type extent struct {
	First, Last      uint64
	Earliest, Latest int64
}

type manifest struct {
	extent
	Keep           string
	PrunedAt       time.Time `json:"pruned_at"`
	Start, End     []byte
	Checkpoint     uint64
	Consistency    [][]byte
	Records, Index dataFile
}

type anchor struct {
	extent
	Manifest       string
	ManifestSHA256 string `json:"manifest_sha256"`
}

func (v *verifier) data(file dataFile, extension string) []byte {
	content := v.file(v.folder + "/data/" + file.SHA256 + extension)
	need(len(content) == file.Size && hex.EncodeToString(sum(content)) == file.SHA256, "a data file was changed")
	return content
}

func (v *verifier) frontier() []byte { return slices.Concat(v.tree.Hashes()...) }

func (v *verifier) root() []byte { return must(v.tree.GetRootHash(nil)) }

func (v *verifier) append(line string) record {
	r := parseRecord(line)
	need(r.Log == v.logID && r.Seq == v.tree.End()+1, "a record is out of place")
	need(v.tree.Append(hasher.HashLeaf([]byte(line)), nil) == nil, "the tree does not grow")
	root, signed := v.roots[r.Seq]
	need(!signed || bytes.Equal(root, v.root()), "a checkpoint states another history")
	v.lines = append(v.lines, line)
	return r
}

func period(text string) time.Duration {
	const day = 24 * time.Hour
	units := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day, 'y': 365 * day}
	return time.Duration(must(strconv.Atoi(text[:len(text)-1]))) * units[text[len(text)-1]]
}

func (v *verifier) segment(first uint64, isLast bool) {
	stem := fmt.Sprintf("%s/segments/%013d", v.folder, first)
	m := decode[manifest](v.statement(stem+".manifest", "lethe manifest v1"))
	need(m.First == first && first == v.tree.End()+1 && bytes.Equal(m.Start, v.frontier()), "a segment does not follow on")

	var records []record
	for line := range strings.Lines(string(decompress(v.data(m.Records, ".ndjson.zst")))) {
		line, ended := strings.CutSuffix(line, "\n")
		need(ended, "a record has no line feed")
		r := v.append(line)
		if !strings.HasPrefix(r.event().text("action"), "lethe.") {
			cutoff := m.PrunedAt.Add(-period(m.Keep))
			need(r.time().Before(cutoff) || r.recordedAt().Before(cutoff), "a young event was pruned")
		}
		records = append(records, r)
	}
	need(m.Last == v.tree.End() && bytes.Equal(m.End, v.frontier()), "the records do not make the manifest's tree")
	need(m.Checkpoint > m.Last && proof.VerifyConsistency(hasher, m.Last, m.Checkpoint, m.Consistency, v.root(), v.roots[m.Checkpoint]) == nil,
		"the segment is not in its checkpoint")

	index, earliest, latest := buildIndex(records)
	need(bytes.Equal(index, v.data(m.Index, ".index")) && earliest == m.Earliest && latest == m.Latest, "the index is not the records'")

	if _, err := fs.Stat(v.archive, stem+".pruned"); err == nil || !isLast {
		want := anchor{m.extent, stem + ".manifest", hex.EncodeToString(sum(v.file(stem + ".manifest")))}
		need(decode[anchor](v.statement(stem+".pruned", "lethe prune v1")) == want, "the prune notice names another manifest")
	}
}
