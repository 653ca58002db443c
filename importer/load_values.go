package importer

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	templateSyntax = regexp.MustCompile(`^(?:\{([^{}]+)\}|[^{}]+)`)
	filterSyntax   = regexp.MustCompile(`^\|(\w+)(?: (.[^|]*))?`)
)

func (l *loader) path(n *yaml.Node, text string) path {
	if synonyms := l.synonyms[text]; synonyms != nil {
		for _, synonym := range synonyms {
			if synonym.oneOf != nil {
				l.fail(n, "%s is made of other names; list their fields instead", text)
			}
		}
		return path{text: text, oneOf: synonyms}
	}
	if strings.HasPrefix(text, "$") {
		l.fail(n, `%s is not defined under names; a field that starts with $ is written \$`, text)
	}
	p, err := parsePath(text)
	if err != nil {
		l.fail(n, "%q: %v", text, err)
	}
	for _, step := range p.steps {
		l.format.spelled[step.name] = true
		if folded := foldName(step.name); l.format.spellings[folded] == "" {
			l.format.spellings[folded] = step.name
		}
	}
	return p
}

func (l *loader) paths(n *yaml.Node) (paths []path) {
	l.items(n, func(item *yaml.Node) { paths = append(paths, l.path(item, l.text(item))) })
	return paths
}

// field reads a path with its filters, or a template if there are braces.
func (l *loader) field(n *yaml.Node) template {
	text := l.text(n)
	if strings.Contains(text, "{") {
		return l.template(n)
	}
	return template{l.part(n, text)}
}

func (l *loader) template(n *yaml.Node) (t template) {
	for rest := l.text(n); rest != ""; {
		m := templateSyntax.FindStringSubmatch(rest)
		if m == nil {
			l.fail(n, "the braces do not pair up")
			break
		}
		if rest = rest[len(m[0]):]; m[1] == "" {
			t = append(t, part{literal: m[0]})
		} else {
			t = append(t, l.part(n, m[1]))
		}
	}
	return t
}

func (l *loader) part(n *yaml.Node, text string) part {
	field, _, _ := strings.Cut(text, "|")
	p := part{path: new(l.path(n, field))}
	for rest := text[len(field):]; rest != ""; {
		m := filterSyntax.FindStringSubmatch(rest)
		if m == nil || filterNamed(m[1], m[2]) == nil {
			l.fail(n, "%q: the filters are |before TEXT, |after TEXT, |lower and |base64", rest)
			break
		}
		p.filters, rest = append(p.filters, filterNamed(m[1], m[2])), rest[len(m[0]):]
	}
	return p
}

func (l *loader) choice(n *yaml.Node) (c choice) {
	l.items(n, func(n *yaml.Node) {
		var o option
		if n.Kind != yaml.MappingNode {
			o.template = l.field(n)
		} else {
			l.mapping(n, keys{
				"field": into(&o.template, l.field), "text": into(&o.template, l.template), "when": into(&o.when, l.tests),
				"replace": into(&o.replace, l.pattern), "with": into(&o.with, l.text),
			})
		}
		if o.template == nil {
			l.fail(n, "expected field or text")
		}
		c = append(c, o)
	})
	return c
}

func (l *loader) tests(n *yaml.Node) (all tests) {
	l.items(n, func(n *yaml.Node) {
		l.pairs(n, func(key, value *yaml.Node) {
			var t test
			switch {
			case key.Value == "not":
				t = test{anyOf: []tests{l.tests(value)}, negated: true}
			case key.Value == "any":
				l.items(value, func(item *yaml.Node) { t.anyOf = append(t.anyOf, l.tests(item)) })
			case value.Kind == yaml.MappingNode:
				t.template = l.field(key)
				l.mapping(value, keys{"matches": into(&t.pattern, l.pattern)})
			default:
				t = test{template: l.field(key), globs: l.texts(value)}
			}
			all = append(all, t)
		})
	})
	return all
}
