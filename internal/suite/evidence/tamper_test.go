package evidence

import (
	"bytes"
	"slices"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
)

// smallBundle has a line of every kind.
func smallBundle(t testing.TB) (*fixture, []byte) {
	f := newFixture(t, testdb.Postgres(t))
	f.add(1, "tick", nil)
	f.add(1, "in", &lethe.Party{ID: "a"})
	f.add(1, "in", nil)
	f.add(1, "tick", nil)
	return f, f.bundle(lethe.BundleOptions{Query: "action:in", Disclose: true})
}

// eachChange visits a text with each byte changed, removed or doubled, and with each line
// removed, doubled or swapped with the next.
func eachChange(text []byte, visit func(changed []byte)) {
	for at := range text {
		visit(slices.Concat(text[:at], []byte{text[at] ^ 1<<(at%8)}, text[at+1:]))
		visit(slices.Concat(text[:at], text[at+1:]))
		visit(slices.Concat(text[:at+1], text[at:]))
	}
	lines := slices.Collect(bytes.Lines(text))
	for at := range lines {
		before := slices.Concat(lines[:at]...)
		visit(before)
		visit(slices.Concat(before, slices.Concat(lines[at+1:]...)))
		visit(slices.Concat(before, lines[at], slices.Concat(lines[at:]...)))
		if at+1 < len(lines) {
			visit(slices.Concat(before, lines[at+1], lines[at], slices.Concat(lines[at+2:]...)))
		}
	}
}

func TestAnyChangeToABundleFails(t *testing.T) {
	t.Parallel()
	f, bundle := smallBundle(t)
	passes(t, verify(t, bundle, f.trust))
	eachChange(bundle, func(changed []byte) {
		if verify(t, changed, lethe.VerifyOptions{AcceptOwnKey: true}).OK {
			t.Fatalf("this passes:\n%s", changed)
		}
	})
	for event, err := range lethe.ReadBundle(t.Context(), bytes.NewReader(append(slices.Clip(bundle), '\n')), f.trust) {
		if err == nil {
			t.Fatalf("event %d was read from a bundle that fails", event.Seq)
		}
	}
	fails(t, verify(t, bytes.ReplaceAll(bundle, []byte("\n"), []byte("\r\n")), f.trust), "line ends")
	fails(t, verify(t, append([]byte("\ufeff"), bundle...), f.trust), "byte order mark")
}

func FuzzVerifyBundle(f *testing.F) {
	log, bundle := smallBundle(f)
	f.Add(bundle)
	f.Add(bytes.Replace(bundle, []byte(`"height":0`), []byte(`"height":63`), 1))
	f.Fuzz(func(t *testing.T, changed []byte) {
		// A fuzzing process has a log of its own, so the seeds' key is taken as it comes.
		report := verify(t, changed, lethe.VerifyOptions{AcceptOwnKey: true})
		if report.OK && (report.Events != 2 || report.OwnKey == log.trust.PublicKey && !bytes.Equal(changed, bundle)) {
			t.Fatalf("this passes:\n%s", changed)
		}
	})
}
