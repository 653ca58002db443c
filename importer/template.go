package importer

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// template makes text of fields and fixed parts. It gives nothing if one of its
// fields is missing.
type template []part

// part is a field with its filters, or else fixed text.
type part struct {
	path    *path
	filters []func(string) string
	literal string
}

// filterNamed returns nil for a filter that does not exist.
func filterNamed(name, argument string) func(string) string {
	switch {
	case name == "before" && argument != "":
		return func(text string) string {
			before, _, _ := strings.Cut(text, argument)
			return before
		}
	case name == "after" && argument != "":
		return func(text string) string {
			_, after, _ := strings.CutLast(text, argument)
			return after
		}
	case name == "lower" && argument == "":
		return strings.ToLower
	case name == "base64" && argument == "":
		return func(text string) string {
			decoded, _ := base64.StdEncoding.DecodeString(text) // what precedes a fault is still read
			return strings.ToValidUTF8(string(decoded), " ")
		}
	}
	return nil
}

func (t template) text(s scope) string {
	var whole strings.Builder
	for i := range t {
		text := t[i].text(s)
		if text == "" {
			return ""
		}
		whole.WriteString(text)
	}
	return whole.String()
}

func (p *part) text(s scope) string {
	if p.path == nil {
		return p.literal
	}
	text, _ := p.path.read(s)
	for _, filter := range p.filters {
		text = filter(text)
	}
	return text
}

// test passes if its template's text fits one of the globs, or the pattern. The
// glob "" fits a missing field, and no other does.
type test struct {
	template template
	globs    []string
	pattern  *regexp.Regexp
	// anyOf, if set, replaces the above: one of these sets of tests must pass.
	anyOf   []tests
	negated bool
}

func (t *test) passes(s scope) bool {
	if t.anyOf != nil {
		return slices.ContainsFunc(t.anyOf, func(all tests) bool { return all.pass(s) }) != t.negated
	}
	text := t.template.text(s)
	switch {
	case text == "":
		return slices.Contains(t.globs, "")
	case t.pattern != nil:
		return t.pattern.MatchString(text)
	}
	return slices.ContainsFunc(t.globs, func(glob string) bool { return match.Match(text, glob) })
}

// tests must all pass.
type tests []test

func (all tests) pass(s scope) bool {
	for i := range all {
		if !all[i].passes(s) {
			return false
		}
	}
	return true
}

// choice gives the text of its first option that applies and has any.
type choice []option

type option struct {
	template template
	when     tests
	// replace, if set, must match, and each match gives way to with.
	replace *regexp.Regexp
	with    string
}

func (o *option) text(s scope) string {
	text := o.template.text(s)
	switch {
	case text == "" || !o.when.pass(s):
		return ""
	case o.replace == nil:
		return text
	case o.replace.MatchString(text):
		return o.replace.ReplaceAllString(text, o.with)
	}
	return ""
}

// choose also returns the option that gave the text.
func (c choice) choose(s scope) (string, *option) {
	for i := range c {
		if text := c[i].text(s); text != "" {
			return text, &c[i]
		}
	}
	return "", nil
}

func (c choice) text(s scope) string {
	text, _ := c.choose(s)
	return text
}

// field names, for a message, the first field that the option lacks or else reads.
func (o *option) field(s scope) (name string) {
	for _, p := range o.template {
		if p.path == nil {
			continue
		}
		if p.text(s) == "" {
			return strings.TrimPrefix(p.path.text, "$")
		}
		if name == "" {
			name = strings.TrimPrefix(p.path.text, "$")
		}
	}
	return name
}
