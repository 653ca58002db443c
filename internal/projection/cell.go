package projection

import (
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
)

// Cell is one value of a row, as JSON: null, a number, a string, or {"hex":"…"} for
// bytes. PostgreSQL's values are all strings, in its own text form.
type Cell string

// Cells that are often needed.
const (
	Null         Cell = "null"
	RedactedText Cell = `"` + model.Redacted + `"`
)

// TextCell holds valid UTF-8.
func TextCell(text string) Cell { return Cell(draft.AppendString(nil, text)) }

// BlobCell holds bytes.
func BlobCell(content []byte) Cell { return Cell(`{"hex":"` + hex.EncodeToString(content) + `"}`) }

// NewCell takes a value from a database's driver.
func NewCell(value any) (Cell, error) {
	switch value := value.(type) {
	case nil:
		return Null, nil
	case int64:
		return Cell(strconv.FormatInt(value, 10)), nil
	case float64:
		if math.IsInf(value, 0) {
			return Cell(fmt.Sprintf("%.0fe999", math.Copysign(9, value))), nil
		}
		return Cell(strconv.FormatFloat(value, 'e', -1, 64)), nil // the exponent tells it from an integer
	case []byte:
		return BlobCell(value), nil
	case string:
		if quoted, err := jsontext.AppendQuote(nil, value); err == nil {
			return Cell(quoted), nil
		}
		return "", errors.New("its text is not valid UTF-8")
	}
	return "", fmt.Errorf("a %T cannot be stored", value)
}

// Value returns what [NewCell] was given.
func (c Cell) Value() any {
	switch value := gjson.Parse(string(c)); value.Type {
	case gjson.String:
		return value.Str
	case gjson.Number:
		if number, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			return number
		}
		return value.Num
	case gjson.JSON:
		content, _ := hex.AppendDecode([]byte{}, []byte(value.Get("hex").Str))
		return content
	}
	return nil
}

// Text returns the value as PostgreSQL reads it.
func (c Cell) Text() string {
	value := gjson.Parse(string(c))
	if value.Type == gjson.JSON {
		return `\x` + value.Get("hex").Str
	}
	return record.Text(value)
}
