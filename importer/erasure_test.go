package importer

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (f fixture) importInto(t *testing.T, log *lethe.Log) {
	t.Helper()
	expectImportWith(t, log, f.options(t), Result{Appended: int64(len(f.events)), Skipped: f.skipped}, f.path())
}

// expectErased checks that these people's values are gone, and nobody else's.
func (f fixture) expectErased(t *testing.T, log *lethe.Log, erased ...string) {
	t.Helper()
	all := lines(search(t, log, "")...)
	for name, values := range f.own {
		for _, value := range values {
			if strings.Contains(all, value) == slices.Contains(erased, name) {
				t.Errorf("%s, after erasing %q: wrong about %s's %q:\n%s", f.file, erased, name, value, all)
			}
		}
	}
}

func TestEachFormatFindsItsPeople(t *testing.T) {
	for _, f := range fixtures {
		got := collect(t, f.options(t), f.path())
		var summaries []string
		for _, event := range got.events {
			summaries = append(summaries, summary(event))
		}
		if !slices.Equal(summaries, f.events) || got.rejected != nil {
			t.Errorf("%s gave\n%s%q", f.file, lines(summaries...), got.rejected)
		}
		// A machine or a placeholder would be one person too many.
		preview, err := DryRun(t.Context(), []string{f.path()}, f.options(t))
		if err != nil || len(preview.People) != len(f.own) {
			t.Errorf("%s has the people %v: %v", f.file, preview.People, err)
		}
	}
}

func TestErasingEachPersonLeavesTheOthers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		newLog := openLogs(t, database)
		for _, f := range fixtures {
			for erased := range f.own {
				log := newLog()
				f.importInto(t, log)
				erase(t, log, erased)
				f.expectErased(t, log, erased)
				expectImportWith(t, log, f.options(t), Result{Duplicates: int64(len(f.events)), Skipped: f.skipped}, f.path())
			}
		}
	})
}

// values returns the strings and numbers in JSON.
func values(value gjson.Result) (all []string) {
	if value.Type != gjson.JSON {
		return []string{value.String()}
	}
	for _, item := range value.ForEach {
		all = append(all, values(item)...)
	}
	return all
}

// sourceValues returns those of a fixture's records, less the ones that are skipped.
func (f fixture) sourceValues(t *testing.T) (all []string) {
	text, err := os.ReadFile(f.path())
	testkit.Check(t, err)
	if filepath.Ext(f.file) == ".csv" {
		rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		testkit.Check(t, err)
		return slices.DeleteFunc(slices.Concat(rows[1:]...), func(cell string) bool { return strings.HasPrefix(cell, "[") })
	}
	gjson.ForEachLine(string(text), func(record gjson.Result) bool {
		if list := record.Get("[items,entries].0"); list.Exists() {
			record = list
		}
		if !record.Get("textPayload").Exists() {
			all = append(all, values(record)...)
		}
		return true
	})
	return all
}

func TestOnlySafeFieldsAreInTheClear(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		newLog, sealed := openLogs(t, database), []string{"-plum"}
		logs := make([]*lethe.Log, len(fixtures))
		for i, f := range fixtures {
			logs[i] = newLog()
			f.importInto(t, logs[i])
			read := values(gjson.Get("["+strings.Join(search(t, logs[i], ""), ",")+"]", "#.data"))
			source := f.sourceValues(t)
			for _, value := range source {
				if value != "" && slices.Contains(read, value) == strings.Contains(value, "SECRET") {
					t.Errorf("%s: wrong about %q in %q", f.file, value, read)
				}
			}
			if len(source) == 0 {
				t.Errorf("%s has no values", f.file)
			}
			for _, own := range f.own {
				sealed = append(sealed, own...)
			}
		}
		stored := testdb.Dump(t, database)
		for _, value := range sealed {
			// A short one could turn up by chance in what is sealed.
			if len(value) > 4 && bytes.Contains(stored, []byte(value)) {
				t.Errorf("the database holds %q", value)
			}
		}
		for i, f := range fixtures {
			for name := range f.own {
				erase(t, logs[i], name)
			}
			event := search(t, logs[i], "")[0]
			if what := strings.Join(strings.Split(f.events[0], " | ")[:3], " | "); !strings.HasPrefix(summary(event), what) {
				t.Errorf("%s: %s no longer says %s", f.file, summary(event), what)
			}
			for path, want := range f.readable {
				if got := gjson.Get(event, path).String(); got != want {
					t.Errorf("%s: %s reads %q, want %q", f.file, path, got, want)
				}
			}
		}
	})
}

func TestImpersonationSharesTheAddressBetweenBothPeople(t *testing.T) {
	record := kubernetesRecord(`"user":{"username":"zoraida"},"impersonatedUser":{"username":"yusufcan"},"sourceIPs":["203.0.113.71"]`)
	path := write(t, filepath.Join(t.TempDir(), "audit"), record)
	for erased, other := range map[string]string{"zoraida": "yusufcan", "yusufcan": "zoraida"} {
		testdb.Each(t, func(t *testing.T, database string) {
			log := openLog(t, database)
			expectImport(t, log, Result{Appended: 1}, path)
			erase(t, log, erased)
			event := search(t, log, "")[0]
			if strings.Contains(event, erased) || strings.Contains(event, "203.0.113.71") || !strings.Contains(event, other) {
				t.Errorf("after erasing %s: %s", erased, event)
			}
		})
	}
}
