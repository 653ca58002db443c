package scim

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	filter "github.com/scim2/filter-parser/v2"

	"github.com/lethe/lethe/directory"
)

// The parser tries each bracket several ways, so its time grows steeply with their depth.
const (
	maxFilterBytes = 4096
	maxFilterDepth = 4
)

// condition is a filter that has been checked against a schema.
type condition struct {
	matches func(object) bool
	// equal has values that every match has, by the attribute's dotted name.
	equal map[string]any
	// oneOf is set if the filter only lists what the attribute "value" may be.
	oneOf []string
	// reads has the first attribute of each comparison.
	reads []string
}

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	quotedText = regexp.MustCompile(quoted)
	escape     = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)
	// Entra compares emails[type eq "work"].value, which the RFC's grammar has only for paths.
	partAfterBrackets = regexp.MustCompile(quoted + `|\[((?:[^\]"]|` + quoted + `)*)\]\.(\w+ \w\w (?:` + quoted + `|\w+))`)
)

func isParsable(expression string) bool {
	depth := 0
	for _, r := range quotedText.ReplaceAllString(expression, "") {
		switch r {
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		}
		if depth > maxFilterDepth {
			return false
		}
	}
	return len(expression) <= maxFilterBytes
}

// forParser puts the digits of escapes in upper case, the only one that the parser takes.
func forParser(expression string) []byte {
	return []byte(escape.ReplaceAllStringFunc(expression, func(found string) string { return found[:2] + strings.ToUpper(found[2:]) }))
}

// The parser's own message quotes the filter.
var errFilter = refuse("invalidFilter", `the filter is not understood: write it as in userName eq "text", in at most 4 KiB and 4 levels of brackets`)

func parseFilter(kind *attribute, expression string) (condition, error) {
	if !isParsable(expression) {
		return condition{}, errFilter
	}
	expression = partAfterBrackets.ReplaceAllStringFunc(strings.TrimSpace(expression), func(found string) string {
		if found[0] == '"' {
			return found
		}
		return partAfterBrackets.ReplaceAllString(found, "[$1 and $2]")
	})
	parsed, err := filter.ParseFilterNumber(forParser(expression))
	if err != nil {
		return condition{}, errFilter
	}
	return compile(kind, parsed)
}

func compile(kind *attribute, expression filter.Expression) (condition, error) {
	switch e := expression.(type) {
	case *filter.AttributeExpression:
		return compileComparison(kind, e)
	case *filter.NotExpression:
		inner, err := compile(kind, e.Expression)
		return condition{matches: func(o object) bool { return !inner.matches(o) }, reads: inner.reads}, err
	case *filter.ValuePath:
		return compileValuePath(kind, e)
	case *filter.LogicalExpression:
		left, err := compile(kind, e.Left)
		if err != nil {
			return left, err
		}
		right, err := compile(kind, e.Right)
		both := condition{matches: func(o object) bool { return left.matches(o) || right.matches(o) }, reads: append(left.reads, right.reads...)}
		if e.Operator == filter.AND {
			both.matches, both.equal = func(o object) bool { return left.matches(o) && right.matches(o) }, object{}
			maps.Copy(both.equal, left.equal)
			maps.Copy(both.equal, right.equal)
		} else if left.oneOf != nil && right.oneOf != nil {
			both.oneOf = append(left.oneOf, right.oneOf...)
		}
		return both, err
	}
	return condition{}, errFilter
}

var errFilterAttribute = refuse("invalidFilter", "the filter names an attribute that the resource does not have")

// valuesAt returns all that a path leads to, through any lists.
func valuesAt(value any, path []*attribute) (found []any) {
	if len(path) == 0 {
		return []any{value}
	}
	for _, item := range items(child(value, path[0].name)) {
		found = append(found, valuesAt(item, path[1:])...)
	}
	return found
}

func dotted(path []*attribute) string {
	names := make([]string, len(path))
	for i, a := range path {
		names[i] = a.name
	}
	return strings.Join(names, ".")
}

func compileValuePath(kind *attribute, e *filter.ValuePath) (condition, error) {
	path := kind.resolve(e.AttributePath.String())
	if path == nil {
		return condition{}, errFilterAttribute
	}
	inner, err := compile(path[len(path)-1], e.ValueFilter)
	c := condition{equal: object{}, reads: slices.Repeat([]string{path[0].name}, len(inner.reads)), matches: func(o object) bool {
		return slices.ContainsFunc(valuesAt(o, path), func(item any) bool { return inner.matches(item.(object)) })
	}}
	for name, value := range inner.equal {
		c.equal[dotted(path)+"."+name] = value
	}
	return c, err
}

func compileComparison(kind *attribute, e *filter.AttributeExpression) (c condition, err error) {
	path := kind.resolve(e.AttributePath.String())
	if path == nil {
		return c, errFilterAttribute
	}
	c.reads = []string{path[0].name}
	if e.Operator == filter.PR || e.CompareValue == nil {
		c.matches = func(o object) bool { return len(valuesAt(o, path)) > 0 != (e.Operator == filter.EQ) }
		return c, nil
	}
	if value := path[len(path)-1].part("value"); value != nil {
		path = append(path, value)
	}
	a, wanted := path[len(path)-1], e.CompareValue
	// The parser leaves a string's escapes as they were.
	if s, ok := wanted.(string); ok && json.Unmarshal([]byte(`"`+s+`"`), &wanted) != nil {
		return c, errFilter
	}
	if wanted, err = a.scalar(wanted); err != nil || a.parts != nil || a.boolean && e.Operator != filter.EQ && e.Operator != filter.NE {
		return c, refuse("invalidFilter", a.name+" cannot be compared in that way")
	}
	if e.Operator == filter.EQ {
		if c.equal = (object{dotted(path): wanted}); dotted(path) == "value" {
			c.oneOf = []string{text(wanted)}
		}
	}
	key, test := a.comparable(wanted), operators[e.Operator]
	c.matches = func(o object) bool {
		return slices.ContainsFunc(valuesAt(o, path), func(value any) bool { return test(a.comparable(value), key) }) != (e.Operator == filter.NE)
	}
	return c, nil
}

var operators = map[filter.CompareOperator]func(value, wanted string) bool{
	filter.CO: strings.Contains, filter.SW: strings.HasPrefix, filter.EW: strings.HasSuffix,
	filter.EQ: func(a, b string) bool { return a == b },
	filter.NE: func(a, b string) bool { return a == b }, // of which there must be none
	filter.GT: func(a, b string) bool { return a > b },
	filter.GE: func(a, b string) bool { return a >= b },
	filter.LT: func(a, b string) bool { return a < b },
	filter.LE: func(a, b string) bool { return a <= b },
}

// comparable returns a value as text that is equal, and in order, where the values are.
func (a *attribute) comparable(value any) string {
	switch {
	case a.boolean && value == true:
		return "true"
	case a.time:
		if at, err := time.Parse(time.RFC3339, text(value)); err == nil {
			return at.UTC().Format("2006-01-02T15:04:05.000000000Z")
		}
	case !a.exact:
		return directory.Fold(text(value))
	}
	return text(value)
}
