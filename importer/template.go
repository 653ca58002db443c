package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// template is text with fields in braces, such as "{objectRef.resource}.{verb}".
// "{arn|after /}" takes what follows a field's last slash, and "{host|before .}"
// what precedes its first dot. It gives nothing if one of its fields is missing.
type template []part

type part struct {
	literal       string
	field         string
	path          path
	before, after string
}

var fieldSyntax = regexp.MustCompile(`\{([^|}]+)(?:\|before ([^}]+)|\|after ([^}]+))?\}|[^{]+`)

func parseTemplate(text string) template {
	var t template
	for _, m := range fieldSyntax.FindAllStringSubmatch(text, -1) {
		if m[1] == "" {
			t = append(t, part{literal: m[0]})
		} else {
			t = append(t, part{field: m[1], path: at(m[1]), before: m[2], after: m[3]})
		}
	}
	return t
}

func (t template) text(s scope) string {
	var whole string
	for i := range t {
		text := t[i].text(s)
		if text == "" {
			return ""
		}
		whole += text
	}
	return whole
}

func (p *part) text(s scope) string {
	if p.field == "" {
		return p.literal
	}
	text := p.path.text(s)
	if p.before != "" {
		text, _, _ = strings.Cut(text, p.before)
	}
	if p.after != "" {
		i := strings.LastIndex(text, p.after)
		if i < 0 {
			return ""
		}
		text = text[i+len(p.after):]
	}
	return text
}

// test passes if its template gives text that fits one of the globs or the
// pattern, or any text if it has neither.
type test struct {
	template template
	globs    []string
	pattern  *regexp.Regexp
	// anyOf, if set, replaces the above: one of these tests must pass.
	anyOf   []test
	negated bool
}

func has(text string) test { return test{template: parseTemplate(text)} }

func is(text string, globs ...string) test { return test{template: parseTemplate(text), globs: globs} }

func matches(text, pattern string) test {
	return test{template: parseTemplate(text), pattern: regexp.MustCompile(pattern)}
}

func anyOf(tests ...test) test { return test{anyOf: tests} }

func not(t test) test {
	t.negated = !t.negated
	return t
}

func (t *test) passes(s scope) bool {
	for i := range t.anyOf {
		if t.anyOf[i].passes(s) {
			return !t.negated
		}
	}
	text := t.template.text(s)
	fits := text != "" &&
		(t.pattern == nil || t.pattern.MatchString(text)) &&
		(t.globs == nil || slices.ContainsFunc(t.globs, func(glob string) bool { return match.Match(text, glob) }))
	return fits != t.negated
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
}

func use(text string, when ...test) option { return option{parseTemplate(text), when} }

// first chooses among templates that need no test.
func first(texts ...string) choice {
	options := make(choice, len(texts))
	for i, text := range texts {
		options[i] = use(text)
	}
	return options
}

func (c choice) text(s scope) string {
	for _, o := range c {
		if text := o.template.text(s); text != "" && o.when.pass(s) {
			return text
		}
	}
	return ""
}

// missing names the first field that the last option needs and s lacks.
func (c choice) missing(s scope) string {
	for _, p := range c[len(c)-1].template {
		if p.text(s) == "" {
			return p.field
		}
	}
	return ""
}
