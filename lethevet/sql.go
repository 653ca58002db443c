package lethevet

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/ast/inspector"
)

var (
	// sqlText is what is not code: comments, and quoted names and values.
	sqlText = regexp.MustCompile(`--[^\n]*|(?s:/\*.*?\*/)|"[^"]*"|'[^']*'`)
	// sqlNow is the values that both databases can take for the present.
	sqlNow = regexp.MustCompile(`(?i)^'(now|today|tomorrow|yesterday|subsec|subsecond)'$`)

	sqlHazards = [hazards]*regexp.Regexp{
		clock: regexp.MustCompile(`(?i)\b(current_(timestamp|date|time)|localtime(stamp)?)\b` +
			`|\b(now|timeofday|(clock|statement|transaction)_timestamp|date|time|datetime|julianday|unixepoch)\s*\(\s*\)` +
			`|\b(date|time|datetime|julianday|unixepoch|timediff)\s*\(\s*'\w+'\)?` +
			`|\bstrftime\s*\(\s*''\s*(\)|,\s*'\w+'\)?)` +
			`|\b(date|timestamp|timestamptz)\s+'\w+'|'\w+'\s*(::|as\s)\s*(date|time)\w*`),
		randomness: regexp.MustCompile(`(?i)\b(random|random_normal|randomblob|gen_random_uuid|gen_random_bytes|uuid_generate_v[14]\w*|uuidv[47])\s*\(\)?`),
	}
)

// scanSQL looks at each constant that an expression is built from, also through
// variables and parameters.
func (g *graph) scanSQL(n *node, query inspector.Cursor) {
	seen := map[*types.Var]bool{}
	var visit func(at inspector.Cursor) bool
	visit = func(at inspector.Cursor) bool {
		expression, _ := at.Node().(ast.Expr)
		if value := g.info.Types[expression].Value; value != nil && value.Kind() == constant.String {
			code := sqlText.ReplaceAllStringFunc(constant.StringVal(value), blankSQL)
			for h, pattern := range sqlHazards {
				if pattern != nil && pattern.MatchString(code) {
					g.addHazard(n, query.Node().Pos(), hazard(h), "SQL "+pattern.FindString(code))
				}
			}
			return false
		}
		if name, ok := expression.(*ast.Ident); ok {
			if variable := variableOf(g.info, name); variable != nil && !seen[variable] {
				seen[variable] = true
				for _, value := range g.values[variable] {
					value.Inspect(nil, visit)
				}
			}
		}
		return true
	}
	query.Inspect(nil, visit)
}

func blankSQL(text string) string {
	switch {
	case sqlNow.MatchString(text):
		return text
	case strings.HasPrefix(text, "'"):
		return "''"
	}
	return " "
}
