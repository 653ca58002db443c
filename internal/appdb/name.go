package appdb

import (
	"fmt"
	"regexp"
	"strings"
)

// Name is a table's name as the catalogue spells it. Schema may be empty.
type Name struct{ Schema, Table string }

const namePart = `"(?:[^"\x00]|"")+"|[^".\x00][^.\x00]*`

var qualifiedName = regexp.MustCompile(`^(?:(` + namePart + `)\.)?(` + namePart + `)$`)

// ParseName reads `table` or `schema.table`. Each part is taken literally, with its
// case and spaces. One that holds a dot, or starts with a quote, is in double quotes.
func ParseName(text string) (Name, error) {
	parts := qualifiedName.FindStringSubmatch(text)
	if parts == nil {
		return Name{}, fmt.Errorf("%q is not a table's name: write table or schema.table, and put a part that holds a dot in double quotes", text)
	}
	return Name{unquote(parts[1]), unquote(parts[2])}, nil
}

func unquote(part string) string {
	if !strings.HasPrefix(part, `"`) {
		return part
	}
	return strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
}

// String writes the name as ParseName reads it.
func (n Name) String() string {
	return n.join(func(part string) string {
		if strings.HasPrefix(part, `"`) || strings.Contains(part, ".") {
			return Quote(part)
		}
		return part
	})
}

// SQL writes the name for a statement.
func (n Name) SQL() string { return n.join(Quote) }

func (n Name) join(write func(string) string) string {
	if n.Schema == "" {
		return write(n.Table)
	}
	return write(n.Schema) + "." + write(n.Table)
}

// Quote writes one identifier for a statement.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
