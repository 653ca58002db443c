package importer

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestDecodeReadsAWebhooksList(t *testing.T) {
	const start = `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":`
	item := kubernetesRecord(`"user":{"username":"zora"}`)
	for body, want := range map[string]int{start + "[" + item + "," + item + "]}": 2, start + "[]}": 0, start + "null}": 0, zipped(t, item): 1} {
		drafts, err := Decode(t.Context(), strings.NewReader(body), "kubernetes", nil)
		if err != nil || len(drafts) != want {
			t.Errorf("%q gave %d drafts and %v", body, len(drafts), err)
		}
	}
}

func TestDecodeReadsCloudEventsAloneAndInABatch(t *testing.T) {
	const one = `{"specversion":"1.0","id":"1","type":"t","source":"/s","data":{"items":[1]}}`
	for body, want := range map[string]int{one: 1, "[" + one + "," + one + "]": 2, "[]": 0} {
		drafts, err := Decode(t.Context(), strings.NewReader(body), "cloudevents", nil)
		if err != nil || len(drafts) != want {
			t.Errorf("%q gave %d drafts and %v", body, len(drafts), err)
		}
	}
}

func TestDecodeRefusesTheWholeRequest(t *testing.T) {
	const good = `{"action":"a"}` + "\n"
	large := `{"action":"a",` + strings.Repeat(" ", 1<<20) + `"data":1}`
	for _, test := range []struct {
		body string
		want lethe.EventError
	}{
		{good + `{"actor":{"id":"zora"}}` + "\n{", lethe.EventError{Item: 2, Field: "action", Problem: "is required"}},
		{"[" + good + "," + good, lethe.EventError{Item: 3, Problem: "the file ends before its list of records is closed"}},
		{strings.Repeat(good, lethe.MaxBatchEvents+1), lethe.EventError{Item: lethe.MaxBatchEvents + 1, Problem: causeTooMany, TooLarge: true}},
		{strings.Repeat(large, 40), lethe.EventError{Item: 32, Problem: causeTooHeavy, TooLarge: true}},
		{good + `{"action":"a","data":"` + strings.Repeat("x", 2<<20), lethe.EventError{Item: 2, Problem: causeTooLarge, TooLarge: true}},
	} {
		drafts, err := Decode(t.Context(), strings.NewReader(test.body), "native", nil)
		if got, ok := errors.AsType[*lethe.EventError](err); !ok || *got != test.want || drafts != nil {
			t.Errorf("got %d drafts and %v, want %v", len(drafts), err, &test.want)
		}
	}
	broken := errors.New("the connection broke")
	if _, err := Decode(t.Context(), io.MultiReader(strings.NewReader(good), iotest.ErrReader(broken)), "native", nil); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestRequestsWithoutIDsAreNeverDuplicates(t *testing.T) {
	log := openLog(t, testdb.SQLite(t))
	for range 2 {
		drafts, err := Decode(t.Context(), strings.NewReader(signIn("ana")), "native", nil)
		testkit.Check(t, err)
		if stored, err := log.AppendDrafts(t.Context(), drafts...); err != nil || stored.Appended != 1 {
			t.Errorf("got %+v and %v", stored, err)
		}
	}
}

func TestDecodeStopsWhenThereIsNoRoom(t *testing.T) {
	full, asked := errors.New("no room"), 0
	drafts, err := Decode(t.Context(), strings.NewReader(strings.Repeat(`{"action":"a"}`+"\n", 100)), "native", func(bytes int) error {
		if asked++; asked == 3 && bytes > 0 {
			return full
		}
		return nil
	})
	if !errors.Is(err, full) || asked != 3 || drafts != nil {
		t.Errorf("got %d drafts and %v, after asking %d times", len(drafts), err, asked)
	}
}
