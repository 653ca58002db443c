package importer

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func exportFile(t *testing.T, log *lethe.Log, format export.Format) string {
	t.Helper()
	var text strings.Builder
	_, err := export.Write(&text, format, log.Search(t.Context(), lethe.Query{OldestFirst: true}))
	testkit.Check(t, err)
	return write(t, filepath.Join(t.TempDir(), "export"), text.String())
}

var stamps = regexp.MustCompile(`"(seq|recorded_at)":[^,]+,|,"subject":"\w{26}"`)

// contents returns a log's events without what differs from log to log.
func contents(t *testing.T, log *lethe.Log) (events []string) {
	for _, event := range search(t, log, "") {
		// An event with no time is exported with that of its recording.
		if !gjson.Get(event, "time").Exists() {
			event = `{"time":` + gjson.Get(event, "recorded_at").Raw + "," + event[1:]
		}
		events = append(events, gjson.Get(stamps.ReplaceAllString(event, ""), `@pretty:{"sortKeys":true}|@ugly`).Raw)
	}
	return events
}

func TestAnExportIsSealedAgainByItsFormatsRules(t *testing.T) {
	newLog := openLogs(t, testdb.SQLite(t))
	for i, f := range fixtures {
		format := []export.Format{export.NDJSON, export.CSV}[i%2]
		people, events := slices.Sorted(maps.Keys(f.own)), int64(len(f.events))
		first, second := newLog(), newLog()
		f.importInto(t, first)
		erase(t, first, people[0])
		path := exportFile(t, first, format)
		expectImportWith(t, first, f.options(t), Result{Duplicates: events, Skipped: 1}, path)
		expectImportWith(t, second, f.options(t), Result{Appended: events, Skipped: 1}, path)
		expectImportWith(t, second, f.options(t), Result{Duplicates: events, Skipped: 1}, path)
		if got, want := contents(t, second), contents(t, first); !slices.Equal(got, want) {
			t.Errorf("%s as %s gave\n%swant\n%s", f.file, format, lines(got...), lines(want...))
		}
		erase(t, second, people[1])
		f.expectErased(t, second, people[:2]...)
		if _, err := second.Erase(t.Context(), lethe.Who{Names: []string{lethe.Redacted}}, ""); err == nil {
			t.Errorf("%s: the placeholder became a person", f.file)
		}
	}
}

func TestNativeEventsComeBackFromBothExports(t *testing.T) {
	source := write(t, filepath.Join(t.TempDir(), "events"), lines(
		`{"id":"=1","action":"a","time":"2020-01-01T00:00:00+01:00","stream":"s","actor":{"id":"u1","name":" 'Ana; \"A\"","desk":[1],"personal":{"x":1}},"context":{"ip":"192.0.2.1"},"data":"[1]"}`,
		`{"action":"b","outcome":"","actor":{"type":"user","id":"u2","email":"ben@example.org","personal":{"x":2}},"targets":[{"id":"u1"},{"type":"t","id":7}],"data":{"n":1.50}}`,
	))
	testdb.Each(t, func(t *testing.T, database string) {
		newLog := openLogs(t, database)
		first := newLog()
		expectImport(t, first, Result{Appended: 2}, source)
		erase(t, first, "u2")
		want := contents(t, first)
		want[1] = strings.Replace(want[1], `"personal":"[redacted]",`, "", 1)
		for _, format := range []export.Format{export.NDJSON, export.CSV} {
			path, second := exportFile(t, first, format), newLog()
			expectImport(t, first, Result{Duplicates: 2, Skipped: 1}, path)
			// Its sequence numbers are taken, by other events with the same ids.
			for _, id := range []string{"=1", gjson.Get(want[1], "id").Str} {
				_, err := second.Append(t.Context(), lethe.Event{ID: id, Action: "other"})
				testkit.Check(t, err)
			}
			expectImport(t, second, Result{Appended: 2, Skipped: 1}, path)
			if got := contents(t, second)[2:]; !slices.Equal(got, want) {
				t.Errorf("%s gave\n%swant\n%s", format, lines(got...), lines(want...))
			}
		}
	})
}

func TestEventsThatAnErasureMadeEqualStayApart(t *testing.T) {
	newLog := openLogs(t, testdb.SQLite(t))
	first, second := newLog(), newLog()
	expectImport(t, first, Result{Appended: 2}, write(t, filepath.Join(t.TempDir(), "events"), lines(signIn("ana"), signIn("ben"))))
	erase(t, first, "ana")
	erase(t, first, "ben")
	path := exportFile(t, first, export.NDJSON)
	text, err := os.ReadFile(path)
	testkit.Check(t, err)
	expectImport(t, second, Result{Appended: 2, Duplicates: 2, Skipped: 4}, write(t, path+"-twice", string(text)+string(text)))
	expectImport(t, second, Result{Duplicates: 2, Skipped: 2}, path)
	expectImport(t, first, Result{Duplicates: 2, Skipped: 2}, path)
}

func TestAnExportWhoseRulesAreUnknownLeavesNothingInTheClear(t *testing.T) {
	const stamp = `{"seq":1,"recorded_at":"2024-01-01T00:00:00Z","action":"a",`
	path := write(t, filepath.Join(t.TempDir(), "export"), lines(
		stamp+`"format":"shop","data":{"note":"Ana"}}`, stamp+`"data_version":1,"data":{"name":"Ana"}}`,
	))
	got, err := DryRun(t.Context(), []string{path}, Options{})
	testkit.Check(t, err)
	if got.Events != 1 || got.Rejected != 1 || !slices.Equal(got.Fields["shop"].Sealed, []string{"data"}) {
		t.Errorf("got %+v", got)
	}
}
