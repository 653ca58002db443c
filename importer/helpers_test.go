package importer

import (
	"bytes"
	"compress/gzip"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// collected is what a run gives, with no store.
type collected struct {
	events   []string
	rejected []string
	skipped  []string
}

func (c *collected) add(_ context.Context, _ *file, e *event) error {
	c.events = append(c.events, e.draft.JSON())
	return nil
}

func (c *collected) flush(context.Context) error { return nil }

func collect(t *testing.T, options Options, paths ...string) *collected {
	t.Helper()
	c := &collected{}
	options.OnReject = func(r Rejection) { c.rejected = append(c.rejected, r.String()) }
	options.OnSkip = func(file, reason string) { c.skipped = append(c.skipped, file+": "+reason) }
	left, err := run(t.Context(), paths, options, c)
	testkit.Check(t, err)
	if int(left.rejected) < len(c.rejected) || left.rejected > 0 && c.rejected == nil {
		t.Errorf("counted %d rejections and reported %d", left.rejected, len(c.rejected))
	}
	return c
}

// collectText reads text as the file "f".
func collectText(t *testing.T, text string) *collected {
	t.Helper()
	return collectWith(t, Options{}, text)
}

func collectWith(t *testing.T, options Options, text string) *collected {
	t.Helper()
	t.Chdir(t.TempDir())
	return collect(t, options, write(t, "f", text))
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	testkit.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func zipped(t testing.TB, text string) string {
	t.Helper()
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, err := w.Write([]byte(text))
	testkit.Check(t, err)
	testkit.Check(t, w.Close())
	return out.String()
}

func lines(texts ...string) string { return strings.Join(texts, "\n") + "\n" }

// openLogs opens a store, and returns what makes an empty log in it.
func openLogs(t *testing.T, database string) func() *lethe.Log {
	t.Helper()
	store, err := lethe.Open(t.Context(), lethe.Options{Dir: t.TempDir(), Database: database})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	made := 0
	return func() *lethe.Log {
		made++
		log, err := store.CreateLog(t.Context(), "log"+strconv.Itoa(made))
		testkit.Check(t, err)
		return log
	}
}

func openLog(t *testing.T, database string) *lethe.Log { return openLogs(t, database)() }

func rules(t *testing.T, text string) *Rules {
	t.Helper()
	parsed, err := ParseRules([]byte(text))
	testkit.Check(t, err)
	return parsed
}

func expectImport(t *testing.T, log *lethe.Log, want Result, paths ...string) {
	t.Helper()
	expectImportWith(t, log, Options{}, want, paths...)
}

func expectImportWith(t *testing.T, log *lethe.Log, options Options, want Result, paths ...string) {
	t.Helper()
	options.OnReject = func(r Rejection) { t.Log(r) }
	got, err := Import(t.Context(), log, paths, options)
	testkit.Check(t, err)
	if got != want {
		t.Fatalf("%s: imported %+v, want %+v", paths, got, want)
	}
}

// search returns the JSON of the events that match, oldest first, less Lethe's own.
func search(t *testing.T, log *lethe.Log, query string) []string {
	t.Helper()
	var found []string
	for event, err := range log.Search(t.Context(), lethe.Query{Text: query, OldestFirst: true}) {
		testkit.Check(t, err)
		if !strings.HasPrefix(event.Action, "lethe.") {
			found = append(found, string(event.JSON))
		}
	}
	return found
}

func erase(t *testing.T, log *lethe.Log, name string) {
	t.Helper()
	_, err := log.Erase(t.Context(), lethe.Who{Names: []string{name}}, "")
	testkit.Check(t, err)
}
