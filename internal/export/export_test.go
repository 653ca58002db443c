package export_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/model"
)

// search yields the events, and then the error if there is one.
func search(last error, lines ...string) iter.Seq2[model.StoredEvent, error] {
	return func(yield func(model.StoredEvent, error) bool) {
		for _, line := range lines {
			if !yield(model.StoredEvent{JSON: []byte(line)}, nil) {
				return
			}
		}
		if last != nil {
			yield(model.StoredEvent{}, last)
		}
	}
}

// cells exports one event, and returns the cells that are not empty, by column.
func cells(t *testing.T, event string) map[string]string {
	t.Helper()
	var file strings.Builder
	if _, err := export.Write(&file, export.CSV, search(nil, event)); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("read %d rows, %v, from %q", len(rows), err, &file)
	}
	filled := map[string]string{}
	for i, cell := range rows[1] {
		if cell != "" {
			filled[rows[0][i]] = cell
		}
	}
	return filled
}

func TestCSVLosesNoValue(t *testing.T) {
	got := cells(t, `{"seq":7,"recorded_at":"2026-03-02T00:00:00Z","key_lost":true,"id":12345678901234567890.10,"source":"",`+
		`"format":"cloudtrail","action":"a,\"b\"\nc","time":"2026-03-01T09:30:00.123456789+01:00","outcome":"ok",`+
		`"actor":{"type":"user","id":"u","login":"ana","name":"Ana Müller","email":"a@example.org","personal":"p","team":[1],"other":2,"subject":"S"},`+
		`"targets":[{"id":"p"}],"context":{"z":1,"a":9007199254740993},"data":"text","stream":"team/t_1","stream_version":3,"data_version":2}`)
	want := map[string]string{
		"seq": "7", "recorded_at": "2026-03-02T00:00:00Z", "key_lost": "true", "id": "12345678901234567890.10", "source": "'",
		"format": "cloudtrail", "action": "a,\"b\"\nc", "time": "2026-03-01T09:30:00.123456789+01:00", "outcome": "ok",
		"actor_type": "user", "actor_id": "u", "actor_login": "ana", "actor_name": "Ana Müller", "actor_email": "a@example.org",
		"actor_personal": `"p"`, "actor_other": `{"team":[1],"other":2}`, "actor_subject": "S",
		"targets": `[{"id":"p"}]`, "context": `{"z":1,"a":9007199254740993}`, "data": `"text"`,
		"stream": "team/t_1", "stream_version": "3", "data_version": "2",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestCSVCellsAreNeverFormulas(t *testing.T) {
	for value, marked := range map[string]bool{
		"=1+1": true, "+1": true, "-1": true, "@SUM(A1)": true, "\tx": true, "\rx": true, "\n=1": true,
		"  =1": true, "\u00a0=1": true, "\u3000+1": true, "\ufeff=1": true, "\u200b=1": true, "\x00=1": true,
		"＝1": true, "＋1": true, "－1": true, "＠a": true,
		"'=1": true, "'": true, "''a": true, // so that taking one mark off is always right
		"a=1": false, " a": false, "1-1": false, "it's": false,
	} {
		quoted, _ := json.Marshal(value)
		want := value
		if marked {
			want = "'" + value
		}
		got := cells(t, `{"action":`+string(quoted)+`,"actor":{"name":`+string(quoted)+`}}`)
		if got["action"] != want || got["actor_name"] != want {
			t.Errorf("%q became %q, want %q", value, got, want)
		}
	}
	if got := cells(t, `{"data":-5}`)["data"]; got != "'-5" {
		t.Errorf("a negative number became %q", got)
	}
}

func TestCSVQuotesWhatASpreadsheetMaySplit(t *testing.T) {
	var file strings.Builder
	if _, err := export.Write(&file, export.CSV, search(nil, `{"action":"a;=1"}`)); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(file.String(), `,"a;=1",`) {
		t.Errorf("the cell is not quoted in %q", &file)
	}
}

func TestWriteStopsAtAnError(t *testing.T) {
	failed := errors.New("the search failed")
	var file strings.Builder
	if _, err := export.Write(&file, export.CSV, search(failed)); !errors.Is(err, failed) || file.Len() != 0 {
		t.Errorf("before any event: got %v and %q", err, &file)
	}
	count, err := export.Write(&file, export.NDJSON, search(failed, `{"seq":1}`, `{"seq":2}`))
	if !errors.Is(err, failed) || count != 2 || file.String() != "{\"seq\":1}\n{\"seq\":2}\n" {
		t.Errorf("after two events: got %d, %v and %q", count, err, &file)
	}
}
