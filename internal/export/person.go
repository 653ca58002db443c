package export

import (
	"encoding/json"
	"io"
	"iter"
	"time"

	"github.com/lethe/lethe/internal/model"
)

// The formats of a person's export.
const (
	JSON Format = "json"
	HTML Format = "html"
)

// ParsePersonFormat reads a format's name. An error matches [model.ErrInvalid].
func ParsePersonFormat(name string) (Format, error) {
	if format := Format(name); format == JSON || format == HTML {
		return format, nil
	}
	return "", model.Invalidf("unknown format %q: the formats are %s and %s", name, JSON, HTML)
}

// PersonCounts say how much of a person was written.
type PersonCounts struct{ Events, Rows int64 }

// WritePerson writes all that a log has of a person. It stops at the first error, a damaged
// event's too. The caller buffers w.
func WritePerson(w io.Writer, format Format, person model.PersonExport) (PersonCounts, error) {
	if format == HTML {
		return writePage(w, person)
	}
	return writeJSON(w, person)
}

// each visits the items until there is an error, and counts them.
func each[Item any](items iter.Seq2[Item, error], visit func(number int64, item Item) error) (count int64, err error) {
	for item, err := range items {
		if err == nil {
			err = visit(count, item)
		}
		if err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

type jsonRow struct {
	Projection string                     `json:"projection"`
	Table      string                     `json:"table"`
	Values     map[string]json.RawMessage `json:"values"`
}

func writeJSON(w io.Writer, person model.PersonExport) (counts PersonCounts, err error) {
	opening, err := json.Marshal(struct {
		Log      string          `json:"log"`
		At       time.Time       `json:"exported_at"`
		Expired  int64           `json:"expired"`
		Subjects []model.Subject `json:"subjects"`
	}{person.Log, person.At, person.Expired, person.Subjects})
	if err != nil {
		return counts, err
	}
	// pending goes out before the next item.
	pending := string(opening[:len(opening)-1]) + `,"events":[`
	write := func(number int64, item []byte) error {
		if number > 0 {
			pending = ","
		}
		_, err := w.Write(append([]byte(pending+"\n"), item...))
		pending = ""
		return err
	}
	if counts.Events, err = each(person.Events, func(number int64, event model.StoredEvent) error { return write(number, event.JSON) }); err != nil {
		return counts, err
	}
	pending += "\n" + `],"rows":[`
	counts.Rows, err = each(person.Rows, func(number int64, row model.ProjectedRow) error {
		values := map[string]json.RawMessage{}
		for i, column := range row.Columns {
			values[column] = row.Values[i]
		}
		text, err := json.Marshal(jsonRow{row.Projection, row.Table, values})
		if err != nil {
			return err
		}
		return write(number, text)
	})
	if err == nil {
		_, err = io.WriteString(w, pending+"\n]}\n")
	}
	return counts, err
}
