package projection

import (
	"encoding/json"
	"slices"

	"github.com/lethe/lethe/internal/model"
)

// ShownTo returns a row's values, without the personal ones of anyone but some subjects.
// owned are the table's declarations.
func ShownTo(subjects []string, table Table, owned []Personal, cells []Cell) []json.RawMessage {
	values := make([]json.RawMessage, len(cells))
	for i, cell := range cells {
		values[i] = json.RawMessage(cell)
	}
	for _, personal := range owned {
		if owner, _ := cells[slices.Index(table.Columns, personal.Subject)].Value().(string); slices.Contains(subjects, owner) {
			continue
		}
		for _, column := range personal.Columns {
			if at := slices.Index(table.Columns, column); cells[at] != Null {
				values[at] = json.RawMessage(TextCell(model.Sealed))
			}
		}
	}
	return values
}
