package projection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/record"
)

// RowCodec writes the rows of one table as events, and reads them back. The event
// has the table's name as its action, and the row as its data.
type RowCodec struct {
	table Table
	// owners gives the place of each column's subject column, or -1, and redacted
	// what it holds once erased.
	owners   []int
	redacted []Cell
}

// Codec returns the codec of one of the projection's tables.
func (d *Declaration) Codec(table Table) *RowCodec {
	c := &RowCodec{table, slices.Repeat([]int{-1}, len(table.Columns)), make([]Cell, len(table.Columns))}
	for _, personal := range d.Personal {
		for i, name := range personal.Columns {
			if at := slices.Index(table.Columns, name); personal.Table == table.Name {
				c.owners[at], c.redacted[at] = slices.Index(table.Columns, personal.Subject), personal.Redacted[i]
			}
		}
	}
	return c
}

// owner returns the subject who owns a column of a row, or "".
func (c *RowCodec) owner(row []Cell, column int) string {
	if c.owners[column] < 0 {
		return ""
	}
	return row[c.owners[column]].Text()
}

// Draft returns a row as an event, and the subject of each of its people. A personal
// value whose row names no subject is sealed under the log.
func (c *RowCodec) Draft(row []Cell) (d *draft.Draft, subjects []string) {
	d = &draft.Draft{}
	text := append(draft.AppendString([]byte(`{"action":`), c.table.Name), `,"data":{`...)
	for i, cell := range row {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(draft.AppendString(text, c.table.Columns[i]), ':')
		value := draft.Value{Start: len(text), End: len(text) + len(cell), Owners: []int{draft.Log}}
		text = append(text, cell...)
		if subject := c.owner(row, i); subject != "" {
			value.Owners[0], subjects, d.People = len(subjects), append(subjects, subject), append(d.People, draft.Person{})
		}
		if c.owners[i] >= 0 || strings.Contains(string(cell), draft.Marker) {
			d.Values = append(d.Values, value)
		}
	}
	d.Text = string(text) + "}}"
	return d, subjects
}

// Row reads the record of what Draft made. The columns of a subject whose key is gone
// are redacted, as an erasure would have left them.
func (c *RowCodec) Row(stored *record.Record, keys record.Keys) ([]Cell, error) {
	opened, err := stored.Open(keys)
	if err != nil {
		return nil, err
	}
	event, err := opened.JSON()
	if err != nil {
		return nil, err
	}
	row := make([]Cell, len(c.table.Columns))
	columns := gjson.GetBytes(event, "data").Map()
	for i, name := range c.table.Columns {
		if row[i] = Cell(columns[name].Raw); row[i] == "" {
			return nil, fmt.Errorf("the snapshot has no column %s.%s; rebuild from the archive", c.table.Name, name)
		}
	}
	for i := range row {
		if subject := c.owner(row, i); subject != "" && keys[subject].Key == nil {
			row[i] = c.redacted[i]
		}
	}
	return row, nil
}
