package export

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
)

// A column is named after its field in the event's JSON.
var csvColumns = [...]string{
	"seq", "recorded_at", "time", "id", "source", "format", "action", "outcome",
	"actor_type", "actor_id", "actor_login", "actor_name", "actor_email", "actor_subject", "actor_personal", actorOther,
	"targets", "context", "data", "key_lost", "stream", "stream_version", "data_version",
}

// actorOther is a JSON object of the actor's fields that have no column.
const actorOther = "actor_other"

var csvHeader = strings.Join(csvColumns[:], ",") + "\n"

// jsonColumns hold JSON even when the value is a string.
var jsonColumns = []string{"actor_personal", "targets", "context", "data"}

type csvRow [len(csvColumns)]string

// appendCSV reads the event's JSON rather than its struct, because only that
// has each value as it was given.
func appendCSV(line []byte, event *model.StoredEvent) []byte {
	var row csvRow
	for key, value := range gjson.ParseBytes(event.JSON).ForEach {
		if key.Str == "actor" && value.IsObject() {
			row.setActor(value)
		} else {
			row.set(key.Str, value)
		}
	}
	for i, cell := range row {
		if i > 0 {
			line = append(line, ',')
		}
		line = appendCell(line, cell)
	}
	return append(line, '\n')
}

func (r *csvRow) setActor(actor gjson.Result) {
	var others []string
	for key, value := range actor.ForEach {
		if name := "actor_" + key.Str; name == actorOther || !r.set(name, value) {
			others = append(others, key.Raw+":"+value.Raw)
		}
	}
	if others != nil {
		r[slices.Index(csvColumns[:], actorOther)] = "{" + strings.Join(others, ",") + "}"
	}
}

// set reports whether there is such a column.
func (r *csvRow) set(name string, value gjson.Result) bool {
	column := slices.Index(csvColumns[:], name)
	switch {
	case column < 0:
		return false
	case slices.Contains(jsonColumns, name) || value.Type == gjson.Number:
		r[column] = guard(value.Raw)
	case value.Type == gjson.String && value.Str == "":
		r[column] = mark // an empty cell is a missing field
	default:
		r[column] = guard(value.String())
	}
	return true
}

// mark makes a spreadsheet take a cell as text. Removing one from the start of
// any cell that has one gives the value back.
const mark = "'"

// formulaStarts include the full-width and small forms, which some spreadsheets
// fold to ASCII.
const formulaStarts = "=+-@\t\r\n＝＋－＠﹦﹢﹣﹫"

func guard(value string) string {
	if strings.HasPrefix(value, mark) {
		return mark + value
	}
	for _, r := range value {
		if strings.ContainsRune(formulaStarts, r) {
			return mark + value
		}
		// A spreadsheet may trim what is blank or invisible before it looks.
		if !unicode.IsSpace(r) && unicode.IsGraphic(r) {
			break
		}
	}
	return value
}

// appendCell quotes as RFC 4180 does, and also where encoding/csv would not: a
// spreadsheet may split an unquoted cell at a semicolon, a tab or a space, and
// what follows would then start a cell.
func appendCell(line []byte, cell string) []byte {
	if !strings.ContainsAny(cell, ",\"\r\n;\t ") {
		return append(line, cell...)
	}
	line = append(line, '"')
	for piece := range strings.SplitAfterSeq(cell, `"`) {
		line = append(line, piece...)
		line = append(line, '"') // doubles a quote, or ends the cell
	}
	return line
}
