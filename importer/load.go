package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lethe/lethe"
)

// ParseRules reads rules in the YAML that docs/import-rules.md describes. An error
// names the line, and matches [lethe.ErrInvalid].
func ParseRules(text []byte) (*Rules, error) {
	f, err := parseFormat(text)
	if err != nil {
		return nil, err
	}
	if slices.Contains(Formats(), f.name) {
		return nil, invalidError(fmt.Sprintf("name: %q is a built-in format; choose another name", f.name))
	}
	return &Rules{f}, nil
}

// commonCredentials are dropped from the records of every format that has rules.
var commonCredentials = strings.Fields(`password passwd old_password new_password current_password passphrase
	session_token access_token refresh_token id_token auth_token api_token bearer_token authorization_token
	api_key x_api_key secret_key secret_access_key private_key client_secret`)

var formatName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)

// loader makes a format of a YAML document.
type loader struct {
	yamlReader
	format *format
	// synonyms are the paths that "names" defines.
	synonyms map[string][]path
	safe     []string
}

func parseFormat(text []byte) (*format, error) {
	if len(text) > MaxRulesBytes {
		return nil, invalidError(fmt.Sprintf("the rules are over the limit of %d KiB", MaxRulesBytes>>10))
	}
	var documents []yaml.Node
	switch err := yaml.Load(text, &documents, yaml.WithV3Defaults(), yaml.WithAllDocuments()); {
	case err != nil:
		return nil, invalidError(strings.TrimPrefix(err.Error(), "yaml: "))
	case len(documents) == 0:
		return nil, invalidError("the rules are empty")
	case len(documents) > 1:
		return nil, invalidError("a file holds one set of rules, and this has a second YAML document")
	}
	l := &loader{format: &format{spelled: map[string]bool{}, spellings: map[string]string{}}, synonyms: map[string][]path{}}
	l.load(documents[0].Content[0])
	return l.format, l.err
}

func (l *loader) load(root *yaml.Node) {
	f := l.format
	l.pairs(root, func(key, value *yaml.Node) {
		switch key.Value { // what the other keys depend on
		case "names":
			l.pairs(value, func(name, paths *yaml.Node) { l.synonyms["$"+name.Value] = l.paths(paths) })
		case "base":
			f.base = l.paths(value)
		}
	})
	ignore := func(*yaml.Node) {}
	l.mapping(root, keys{
		"name": into(&f.name, l.text), "define": ignore, "names": ignore, "base": ignore,
		"marks": into(&f.marks, l.marks), "columns": into(&f.columns, l.marks),
		"lists": into(&f.lists, l.texts), "embedded": into(&f.embedded, l.paths), "split": into(&f.split, l.paths),
		"skip": into(&f.skip, l.choice), "id": into(&f.id, l.choice), "time": into(&f.time, l.choice),
		"account": into(&f.account, l.choice), "action": into(&f.action, l.choice), "outcome": into(&f.outcome, l.choice),
		"time_optional": into(&f.timeOptional, l.flag), "utc": into(&f.inUTC, l.flag),
		"actor": into(&f.actor, l.parties), "targets": into(&f.targets, l.parties),
		"placeholders": into(&f.placeholders, l.texts),
		"safe":         func(n *yaml.Node) { l.fieldRules(n, l.addSafe) },
		"credentials":  func(n *yaml.Node) { l.fieldRules(n, l.addCredentials) },
	})
	if !formatName.MatchString(f.name) {
		l.fail(root, "name: the rules need one, of up to 64 letters, digits, dots and dashes")
	}
	if f.action == nil {
		l.fail(root, "action: the rules must say which field holds it")
	}
	if f.time == nil && !f.timeOptional {
		l.fail(root, "time: the rules must say which field holds it, or have time_optional: true")
	}
	f.safe = lethe.NewFormat(f.name, l.safe...)
	f.credentials = append(f.credentials, credentialRule{names: byLength(commonCredentials)})
}

func (l *loader) flag(n *yaml.Node) (set bool) {
	if l.text(n); l.err == nil && n.Decode(&set) != nil {
		l.fail(n, "expected true or false")
	}
	return set
}

// marks reads a list in which each item is a field, or a list of fields that go together.
func (l *loader) marks(n *yaml.Node) (sets [][]path) {
	if n.Kind != yaml.SequenceNode {
		return [][]path{l.paths(n)}
	}
	for _, item := range n.Content {
		sets = append(sets, l.paths(item))
	}
	return sets
}

func (l *loader) parties(n *yaml.Node) (parties []party) {
	l.items(n, func(n *yaml.Node) {
		var p party
		l.mapping(n, keys{
			"each": into(&p.each, l.paths), "find": into(&p.find, l.pattern), "in": into(&p.within, l.choice),
			"when": into(&p.when, l.tests), "type": into(&p.kind, l.text), "owns": into(&p.owns, l.paths),
			"id": into(&p.id, l.choice), "login": into(&p.login, l.choice), "name": into(&p.name, l.choice),
			"email": into(&p.email, l.choice), "aliases": into(&p.aliases, l.choice),
		})
		if p.kind = cmp.Or(p.kind, person); strings.EqualFold(p.kind, person) {
			p.kind = person
		}
		switch {
		case p.kind == person && p.id == nil && p.login == nil && p.email == nil:
			l.fail(n, "a person needs an id, a login or an email, or no erasure could find them")
		case p.kind != person && (p.login != nil || p.email != nil || p.aliases != nil || p.owns != nil):
			l.fail(n, "a party of type %q stays in the clear: only type user has login, email, aliases and owns", p.kind)
		case p.find != nil && (p.each == nil || p.find.NumSubexp() == 0):
			l.fail(n, "find needs each, and a group in parentheses")
		}
		parties = append(parties, p)
	})
	return parties
}

// fieldRules reads a list of paths, and of mappings that put a condition on some.
func (l *loader) fieldRules(n *yaml.Node, add func(tests, []path)) {
	var always []path
	l.items(n, func(n *yaml.Node) {
		if n.Kind != yaml.MappingNode {
			always = append(always, l.wholePaths(n)...)
			return
		}
		var when tests
		var fields []path
		l.mapping(n, keys{"when": into(&when, l.tests), "fields": into(&fields, l.wholePaths)})
		add(when, fields)
	})
	add(nil, always)
}

func (l *loader) wholePaths(n *yaml.Node) []path {
	paths := l.paths(n)
	if slices.ContainsFunc(paths, func(p path) bool { return p.relative }) {
		l.fail(n, "this path starts at the record's root, and so not with a dot")
	}
	return paths
}

func (l *loader) addSafe(when tests, fields []path) {
	rule := safeRule{when: when}
	var fixed []string
	for _, field := range fields {
		if !field.isFixed() {
			rule.selected = append(rule.selected, field)
			continue
		}
		fixed = append(fixed, dotted(field.names()))
		for _, base := range l.format.base {
			fixed = append(fixed, dotted(append(base.names(), field.names()...)))
		}
	}
	if when == nil {
		l.safe, fixed = append(l.safe, fixed...), nil
	}
	if fixed != nil || rule.selected != nil {
		rule.fixed = lethe.NewFormat("", fixed...)
		l.format.safeSometimes = append(l.format.safeSometimes, rule)
	}
}

func (l *loader) addCredentials(when tests, fields []path) {
	rule := credentialRule{when: when}
	var names []string
	for _, field := range fields {
		if len(field.steps) == 1 {
			names = append(names, field.steps[0].name)
		} else {
			rule.paths = append(rule.paths, field)
		}
	}
	if rule.names = byLength(names); fields != nil {
		l.format.credentials = append(l.format.credentials, rule)
	}
}

// byLength also spells api_key as api-key and apikey.
func byLength(names []string) (table [][]string) {
	for _, name := range names {
		for _, spelled := range slices.Compact([]string{name, strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(name, "_", "")}) {
			for len(table) <= len(spelled) {
				table = append(table, nil)
			}
			table[len(spelled)] = append(table[len(spelled)], spelled)
		}
	}
	return table
}
