package projection

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
)

const (
	logID = "01KT1GW6G0AAAAAAAAAAAAAAAA"
	host  = "01KT1GW6G0BBBBBBBBBBBBBBBB"
	guest = "01KT1GW6G0CCCCCCCCCCCCCCCC"
)

var seats = Declaration{
	Tables: []Table{{Name: "seats", Columns: []string{"host", "wish", "guest", "age", "a.note"}}},
	Personal: []Personal{
		{Table: "seats", Subject: "host", Columns: []string{"wish"}, Redacted: []Cell{RedactedText}},
		{Table: "seats", Subject: "guest", Columns: []string{"age"}, Redacted: []Cell{"0"}},
		{Table: "other", Subject: "host", Columns: []string{"a.note"}, Redacted: []Cell{RedactedText}},
	},
}

func seat(guestCell Cell, note string) []Cell {
	return []Cell{TextCell(host), TextCell("by the window"), guestCell, "987654321", TextCell(note)}
}

// store seals a row under new keys, and checks that no personal value is in its record.
func store(t *testing.T, row []Cell) (*record.Record, record.Keys) {
	t.Helper()
	keys := record.Keys{record.LogOwner: {Key: seal.NewKey()}, host: {Key: seal.NewKey()}, guest: {Key: seal.NewKey()}}
	d, subjects := seats.Codec(seats.Tables[0]).Draft(row)
	var owners []seal.Owner
	for _, subject := range subjects {
		owners = append(owners, seal.Owner{ID: subject, Key: keys[subject].Key})
	}
	sealer := record.Sealer{LogID: logID, LogKey: keys[record.LogOwner].Key}
	sealed, err := sealer.Seal(d, owners)
	if err != nil {
		t.Fatal(err)
	}
	line := sealed.Line(record.Stamp{LogID: logID, Seq: 1, RecordedAt: record.FormatTime(time.Unix(0, 0))})
	if strings.Contains(line, "by the window") || strings.Contains(line, "987654321") {
		t.Errorf("a personal value is in the clear: %s", line)
	}
	stored, err := record.Parse(line)
	if err != nil {
		t.Fatal(err)
	}
	return stored, keys
}

func reads(t *testing.T, stored *record.Record, keys record.Keys, want []Cell) {
	t.Helper()
	if got, err := seats.Codec(seats.Tables[0]).Row(stored, keys); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v: %v", got, want, err)
	}
}

func TestARowComesBackFromItsRecord(t *testing.T) {
	for name, row := range map[string][]Cell{
		"two owners":                   seat(TextCell(guest), "plain"),
		"one owner twice":              seat(TextCell(host), "plain"),
		"a null subject":               seat(Null, "plain"),
		"an empty subject":             seat(TextCell(""), "plain"),
		"what looks like a sealed one": seat(TextCell(guest), "[sealed:0.0]"),
	} {
		t.Run(name, func(t *testing.T) {
			stored, keys := store(t, row)
			reads(t, stored, keys, row)
		})
	}
}

func TestOnlyTheColumnsOfASubjectWhoseKeyIsGoneAreRedacted(t *testing.T) {
	row := seat(TextCell(guest), "plain")
	stored, keys := store(t, row)
	keys[guest], row[3] = record.KeyState{Erased: true}, "0"
	reads(t, stored, keys, row)
	keys[host], row[1] = record.KeyState{}, RedactedText
	reads(t, stored, keys, row)
}

func TestAFaultIsNotReadAsAnErasure(t *testing.T) {
	stored, keys := store(t, seat(TextCell(guest), "plain"))
	wider := Table{Name: "seats", Columns: append(slices.Clone(seats.Tables[0].Columns), "added")}
	if _, err := seats.Codec(wider).Row(stored, keys); err == nil || !strings.Contains(err.Error(), "seats.added") {
		t.Errorf("a column that the record lacks: got the error %v", err)
	}
	for name, state := range map[string]record.KeyState{"another key": {Key: seal.NewKey()}, "a key that does not unwrap": {Err: errors.New("damaged")}} {
		keys[guest] = state
		if row, err := seats.Codec(seats.Tables[0]).Row(stored, keys); err == nil {
			t.Errorf("%s reads %v", name, row)
		}
	}
}
