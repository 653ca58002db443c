package segment_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

var (
	origin = tree.Origin{StoreID: "01KJMC00000000000000000001", LogID: "01KJMC00000000000000000002", Epoch: 1}
	signer = must(tree.NewSigner(origin, &[32]byte{1}))
	start  = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// memory is an archive whose files a test can change.
type memory map[string]string

func (m memory) Put(_ context.Context, name string, content io.Reader, _ int64) error {
	if _, taken := m[name]; taken {
		return fs.ErrExist
	}
	m[name] = string(must(io.ReadAll(content)))
	return nil
}

func (m memory) Get(_ context.Context, name string) (io.ReadCloser, error) {
	if content, found := m[name]; found {
		return io.NopCloser(strings.NewReader(content)), nil
	}
	return nil, fs.ErrNotExist
}

func (m memory) List(_ context.Context, folder string) iter.Seq2[archive.File, error] {
	return func(yield func(archive.File, error) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if strings.HasPrefix(name, folder) && !yield(archive.File{Name: name}, nil) {
				return
			}
		}
	}
}

// named returns the first name with a suffix.
func (m memory) named(suffix string) string {
	names := slices.Sorted(maps.Keys(m))
	return names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, suffix) })]
}

// log has eight events, of which the fifth is an erasure.
type log struct {
	testing.TB
	segment.Files
	files  memory
	events []segment.Event
}

func newLog(t testing.TB) *log {
	l := &log{TB: t, files: memory{}}
	l.Files = segment.Files{Archive: l.files, Verifier: signer.Verifier}
	l.check(segment.MarkStore(t.Context(), l.files, origin.StoreID))
	for seq := int64(1); seq <= 8; seq++ {
		text := fmt.Sprintf(`{"id":"e%d","action":"a"}`, seq)
		if seq == 5 {
			text = `{"id":"e5","action":"lethe.erased","time":"2026-03-01T00:00:00Z","targets":[{"type":"user","subject":"A"}]}`
		}
		sealed := must((&record.Sealer{LogID: origin.LogID, LogKey: seal.NewKey()}).Seal(must(draft.Own([]byte(text), draft.ReasonOfLog)), nil))
		line := sealed.Line(record.Stamp{LogID: origin.LogID, Seq: seq, RecordedAt: record.FormatTime(start)})
		l.events = append(l.events, must(segment.Derive(line, origin.LogID, seq)))
	}
	l.checkpoint(l.state(2))
	l.checkpoint(l.state(8))
	l.check(l.PutErasureNotice(t.Context(), signer, segment.ErasureNotice{Seq: 5, ErasedAt: start, Subjects: []string{"A"}}))
	return l
}

func prunedLog(t testing.TB) *log {
	l := newLog(t)
	l.prune(l.plan(1, 3))
	l.prune(l.plan(4, 6))
	return l
}

func (l *log) check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *log) tree(first, last int64) *tree.Frontier {
	var frontier tree.Frontier
	for _, event := range l.events[first-1 : last] {
		frontier.Append(event.Leaf, nil)
	}
	return &frontier
}

func (l *log) state(size int64) tree.State { return l.tree(1, size).State() }

func (l *log) checkpoint(state tree.State) {
	l.check(l.PutCheckpoint(l.Context(), state.Size, must(signer.Checkpoint(state))))
}

func (l *log) plan(first, last int64) segment.Manifest {
	nodes := tree.Nodes(func(ids []tree.NodeID) (hashes []tree.Hash, _ error) {
		for _, id := range ids {
			hashes = append(hashes, l.tree(tree.Leaves(id)).Root())
		}
		return hashes, nil
	})
	return segment.Manifest{
		First: first, Last: last, Keep: model.Day, PrunedAt: start.AddDate(0, 0, 2),
		Start: l.tree(1, first-1).Bytes(), End: l.tree(1, last).Bytes(), Checkpoint: 8, Consistency: must(nodes.Consistency(last, 8)),
	}
}

func (l *log) prune(m segment.Manifest) {
	l.check(l.Write(l.Context(), signer, m, l.events[m.First-1:m.Last]))
	anchor := must(l.Manifest(l.Context(), m.First)).Anchor()
	l.check(l.PutPruneNotice(l.Context(), signer, segment.PruneNotice{Seq: 8, Anchor: anchor}))
}

func (l *log) verify(kept []byte) model.Report {
	return must(segment.VerifyArchive(l.Context(), l.files, model.VerifyOptions{PublicKey: signer.PublicKey, Checkpoint: kept}))
}

// wantFault checks what the first fault says.
func (l *log) wantFault(kept []byte, want string) {
	l.Helper()
	if report := l.verify(kept); report.OK || !strings.Contains(report.Faults[0].Error(), want) {
		l.Errorf("the faults are %v, want %q first", report.Faults, want)
	}
}

func TestSoundArchive(t *testing.T) {
	l := prunedLog(t)
	l.files[l.ManifestName(7)+".bak"] = "a stray file"
	if report := l.verify(nil); !report.OK || report.Events != 6 || report.Segments != 2 || report.Checkpoints != 2 {
		t.Errorf("the report is %+v", report)
	}
	manifest := must(l.Manifest(t.Context(), 4))
	if got := must(l.Lines(t.Context(), manifest)); !slices.Equal(got, []string{l.events[3].Line, l.events[4].Line, l.events[5].Line}) {
		t.Errorf("the segment holds %q", got)
	}
	anchor := manifest.Anchor()
	anchor.ManifestSHA256 = strings.Repeat("0", 64)
	if _, err := l.Anchored(t.Context(), anchor); !errors.Is(err, model.ErrDamaged) {
		t.Errorf("another manifest's anchor gives %v", err)
	}
	delete(l.files, l.PruneNoticeName(4))
	if report := l.verify(nil); !report.OK {
		t.Errorf("an unfinished prune gives %v", report.Faults)
	}
}

func TestChangedFileIsNamed(t *testing.T) {
	l := prunedLog(t)
	for name, content := range maps.Clone(l.files) {
		changed := []string{"", content[:len(content)-1], content + "\n"}
		for at := 0; at < len(content); at += 29 {
			changed = append(changed, content[:at]+string([]byte{content[at] ^ 1})+content[at+1:])
		}
		for _, l.files[name] = range changed {
			l.wantFault(nil, name)
		}
		l.files[name] = content
	}
}

func TestMissingFileIsNamed(t *testing.T) {
	for _, suffix := range []string{"lethe-store", "1.manifest", "4.manifest", "1.pruned", ".ndjson.zst", ".index", "-8.checkpoint", ".notice"} {
		t.Run(suffix, func(t *testing.T) {
			l := prunedLog(t)
			name := l.files.named(suffix)
			delete(l.files, name)
			l.wantFault(nil, name)
		})
	}
	l := prunedLog(t)
	delete(l.files, l.ManifestName(1))
	delete(l.files, l.PruneNoticeName(1))
	l.wantFault(nil, l.ManifestName(1))
}

func TestNoteUnderAnotherName(t *testing.T) {
	for from, to := range map[string]string{"4.manifest": "1.manifest", "-8.checkpoint": "-2.checkpoint", "4.pruned": "1.pruned", "1.pruned": ".notice"} {
		l := prunedLog(t)
		l.files[l.files.named(to)] = l.files[l.files.named(from)]
		if report := l.verify(nil); report.OK {
			t.Errorf("%s passes as %s", from, to)
		}
	}
}

func TestSignedManifestThatIsWrong(t *testing.T) {
	for _, test := range []struct {
		want   string
		change func(*log, *segment.Manifest)
	}{
		{"event 4 was pruned while younger", func(_ *log, m *segment.Manifest) { m.Keep = 2 * model.Day }},
		{"event 4 was pruned while younger", func(_ *log, m *segment.Manifest) { m.Keep = 0 }},
		{"does not follow on", func(_ *log, m *segment.Manifest) { m.Start[0]++ }},
		{"does not fit its size", func(_ *log, m *segment.Manifest) { m.End = nil }},
		{"do not make the tree", func(_ *log, m *segment.Manifest) { m.End[0]++ }},
		{"not in the checkpoint", func(_ *log, m *segment.Manifest) { m.Consistency = nil }},
		{"not in the checkpoint", func(l *log, m *segment.Manifest) { *m = l.plan(4, 8) }},
		{"holds the record of event 6", func(l *log, _ *segment.Manifest) { l.events[4] = l.events[5] }},
		{"not the index", func(l *log, _ *segment.Manifest) { l.events[3].Entry = l.events[5].Entry }},
	} {
		l := newLog(t)
		l.prune(l.plan(1, 3))
		m := l.plan(4, 6)
		test.change(l, &m)
		l.prune(m)
		l.wantFault(nil, test.want)
	}
}

func TestCheckpoints(t *testing.T) {
	l := prunedLog(t)
	for _, size := range []int64{0, 3, 6, 8} {
		if report := l.verify(must(signer.Checkpoint(l.state(size)))); !report.OK {
			t.Errorf("a kept checkpoint of size %d gives %v", size, report.Faults)
		}
	}
	l.wantFault(must(signer.Checkpoint(tree.State{Size: 4})), "states another history")
	l.wantFault(must(signer.Checkpoint(tree.State{Size: 8})), "verify with the database")
	l.wantFault(must(signer.Checkpoint(l.state(7))), "verify with the database")
	l.wantFault(must(must(tree.NewSigner(origin, &[32]byte{2})).Checkpoint(l.state(3))), "not signed")
	l.checkpoint(tree.State{Size: 4})
	l.wantFault(nil, "-4.checkpoint: states another history")

	l = newLog(t)
	maps.DeleteFunc(l.files, func(name, _ string) bool { return name != "lethe-store" })
	l.wantFault(nil, "no checkpoint")
	if newest, err := l.NewestCheckpoint(t.Context()); newest != nil || err != nil {
		t.Errorf("the newest of none is %+v, %v", newest, err)
	}
	for _, size := range []int64{0, 9, 10, 4095, 4096, 1 << 24, segment.MaxLogSize} {
		l.checkpoint(tree.State{Size: size})
		if got := must(l.NewestCheckpoint(t.Context())).Size; got != size {
			t.Errorf("the newest checkpoint has size %d, want %d", got, size)
		}
	}
}

func TestRetryAdoptsOnlyTheSameFile(t *testing.T) {
	l := prunedLog(t)
	before := maps.Clone(l.files)
	l.prune(l.plan(1, 3))
	if err := l.PutCheckpoint(t.Context(), 8, must(signer.Checkpoint(tree.State{Size: 8}))); !errors.Is(err, model.ErrDamaged) {
		t.Errorf("another checkpoint of the same size gives %v", err)
	}
	if err := segment.MarkStore(t.Context(), l.files, origin.LogID); !errors.Is(err, model.ErrDamaged) {
		t.Errorf("another store's mark gives %v", err)
	}
	if !maps.Equal(l.files, before) {
		t.Error("the archive changed")
	}
}

type unreachable struct{ memory }

func (unreachable) Get(context.Context, string) (io.ReadCloser, error) { return nil, io.ErrNoProgress }

func TestOutageIsNotAFault(t *testing.T) {
	_, err := segment.VerifyArchive(t.Context(), unreachable{prunedLog(t).files}, model.VerifyOptions{PublicKey: signer.PublicKey})
	if !errors.Is(err, io.ErrNoProgress) || errors.Is(err, model.ErrDamaged) {
		t.Errorf("an outage gives %v", err)
	}
}

func TestLogsNamed(t *testing.T) {
	l := newLog(t)
	l.check(l.MarkName(t.Context(), "Billing"))
	for name, want := range map[string][]segment.Marker{"Billing": {{Name: "Billing", ID: origin.LogID}}, "billing": nil, "Bill": nil} {
		if got, err := segment.Markers(t.Context(), l.files, name, nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("the logs named %s are %q, %v", name, got, err)
		}
	}
}

// rawManifest is signed as it is, so that it reaches the checks behind the signature.
type rawManifest string

func (rawManifest) Kind() string { return segment.Manifest{}.Kind() }

func (m rawManifest) MarshalJSON() ([]byte, error) { return []byte(m), nil }

func FuzzSignedManifest(f *testing.F) {
	sound := prunedLog(f)
	name := sound.ManifestName(4)
	body := strings.Split(sound.files[name], "\n")[2]
	for _, change := range [][2]string{
		{`"last":6`, `"last":9223372036854775807`}, {`"last":6`, `"last":5`}, {`"size":`, `"size":-`},
		{`"checkpoint":8`, `"checkpoint":-8`}, {`"sha256":"`, `"sha256":"../`}, {body, `null`},
	} {
		f.Add(strings.Replace(body, change[0], change[1], 1))
	}
	f.Fuzz(func(t *testing.T, body string) {
		signed, err := signer.Sign(rawManifest(body))
		if err != nil || string(signed) == sound.files[name] {
			return
		}
		l := &log{TB: t, files: maps.Clone(sound.files)}
		l.files[name] = string(signed)
		if l.verify(nil).OK {
			t.Errorf("%s passes as the manifest that the prune notice names", body)
		}
	})
}
