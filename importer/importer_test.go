package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// signIn has no id, and only sealed values tell one person's from another's.
func signIn(user string) string {
	return `{"action":"signed_in","time":"2020-01-01T00:00:00Z","actor":{"id":"` + user + `"}}`
}

func TestASecondRunAddsOnlyWhatWasMissing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		log, path := openLog(t, database), filepath.Join(t.TempDir(), "events")
		ana, ben, cem := signIn("ana"), signIn("ben"), signIn("cem")

		write(t, path, lines(ana, cem[:40], ben, "oops", ana))
		expectImport(t, log, Result{Appended: 3, Rejected: 2}, path)
		write(t, path, lines(ana, cem, ben, ana)) // one mended, one deleted
		expectImport(t, log, Result{Appended: 1, Duplicates: 3}, path)
		expectImport(t, log, Result{Duplicates: 8}, path, path)

		erase(t, log, "ana")
		expectImport(t, log, Result{Duplicates: 4}, path)

		testkit.Check(t, log.SetRetention(t.Context(), lethe.Retention{Keep: 90 * lethe.Day}))
		_, err := log.Checkpoint(t.Context())
		testkit.Check(t, err)
		_, err = log.Prune(t.Context(), lethe.PruneOptions{})
		testkit.Check(t, err)
		if info, err := log.Info(t.Context()); err != nil || info.Pruned < 4 {
			t.Fatalf("pruned %d events: %v", info.Pruned, err)
		}
		expectImport(t, log, Result{Duplicates: 4}, path)

		write(t, path, lines(ana, cem, ben, ana, ben))
		expectImport(t, log, Result{Appended: 1, Duplicates: 4}, path)
	})
}

func TestAnInterruptedImportIsFinishedInOrder(t *testing.T) {
	const total = 3*batchEvents + 10
	var text strings.Builder
	for i := range total {
		fmt.Fprintf(&text, `{"action":"tick","time":"2020-01-01T00:00:00Z","data":%d}`+"\n", i/2)
	}
	path := write(t, filepath.Join(t.TempDir(), "events"), text.String())
	testdb.Each(t, func(t *testing.T, database string) {
		log := openLog(t, database)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		first, err := Import(ctx, log, []string{path}, Options{Progress: func(done, all int64) {
			if done > all*3/4 {
				interrupt()
			}
		}})
		if !errors.Is(err, context.Canceled) || first.Appended == 0 || first.Appended == total {
			t.Fatalf("the first run gave %+v and %v", first, err)
		}
		expectImport(t, log, Result{Appended: total - first.Appended, Duplicates: first.Appended}, path)
		for i, event := range search(t, log, "") {
			if gjson.Get(event, "data").Int() != int64(i/2) {
				t.Fatalf("event %d is %s", i+1, event)
			}
		}
	})
}

func TestASlowPipeHoldsNothingBack(t *testing.T) {
	log := openLog(t, testdb.SQLite(t))
	stdin, producer := io.Pipe()
	defer producer.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan Result)
	go func() {
		result, _ := Import(ctx, log, []string{"-"}, Options{Stdin: stdin})
		ended <- result
	}()
	_, err := io.WriteString(producer, lines(b))
	testkit.Check(t, err)
	for event, err := range log.Search(ctx, lethe.Query{Follow: true}) {
		if err != nil || event.Action != "b" {
			t.Errorf("followed %q: %v", event.Action, err)
		}
		break
	}
	interrupt() // while the pipe is open and silent
	if result := <-ended; result != (Result{Appended: 1}) {
		t.Errorf("got %+v", result)
	}
}

func TestLargeEventsFitTheirBatches(t *testing.T) {
	const count = lethe.MaxBatchBytes/(1<<19) + 1
	event := `{"action":"upload","data":"` + strings.Repeat("x", 1<<19) + `"}` + "\n"
	path := write(t, filepath.Join(t.TempDir(), "events"), strings.Repeat(event, count))
	expectImport(t, openLog(t, testdb.SQLite(t)), Result{Appended: count}, path)
}

func TestTheSample(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		log := openLog(t, database)
		expectImport(t, log, Result{Appended: 20}, "../examples/sample")
		for query, want := range map[string]int{"actor:bob": 6, "person:alice": 4, "person:dmitri": 4, "actor:ana@example.org": 3} {
			if got := len(search(t, log, query)); got != want {
				t.Errorf("%s finds %d events, want %d", query, got, want)
			}
		}
	})
}
