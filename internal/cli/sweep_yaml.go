package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A yamlEntry is a key and its value, which knows where it stands. The zero value is
// a key that was left out. Unlike a decoded struct it keeps the order of keys, and
// its errors quote no value.
type yamlEntry struct {
	path, key    string
	line, column int
	node         *yaml.Node
}

// taggedCondition finds a ! that the decoder would take for a tag, and leave no trace
// of. The condition would mean its opposite.
var taggedCondition = regexp.MustCompile(`(?m)^[^#\n]*\bwhere:\s+!`)

func readYAML(path string) (yamlEntry, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return yamlEntry{}, usagef("reading the rules: %v", err)
	}
	if found := taggedCondition.FindIndex(content); found != nil {
		return yamlEntry{}, usagef("%s:%d: where: the condition starts with !, which YAML drops: write NOT", path, 1+bytes.Count(content[:found[1]], []byte("\n")))
	}
	var documents []yaml.Node
	if err := yaml.Load(content, &documents, yaml.WithV3Defaults(), yaml.WithAllDocuments()); err != nil {
		fault := strings.TrimPrefix(err.Error(), "yaml: ")
		if bytes.ContainsAny(content, "\t\u00a0") {
			fault += "; the file has tabs or non-breaking spaces, where YAML needs plain spaces"
		}
		return yamlEntry{}, usagef("%s: %s", path, fault)
	}
	top := yamlEntry{path: path, key: "the file"}
	for _, document := range documents {
		next := top.child(top.key, document.Content[0])
		if top.isNull() {
			top = next
		} else if !next.isNull() {
			return top, next.blame(errors.New("a second document starts here: take out the ---"))
		}
	}
	return top, nil
}

func (e yamlEntry) child(key string, node *yaml.Node) yamlEntry {
	return yamlEntry{e.path, key, node.Line, node.Column, cmp.Or(node.Alias, node)}
}

func (e yamlEntry) place() string { return fmt.Sprintf("%s:%d", e.path, e.line) }

func (e yamlEntry) blame(err error) error {
	if err == nil {
		return nil
	}
	return usagef("%s: %s: %v", e.place(), e.key, err)
}

func (e yamlEntry) isNull() bool    { return e.node == nil || e.node.Tag == "!!null" }
func (e yamlEntry) isBoolean() bool { return e.node.Tag == "!!bool" }

func (e yamlEntry) isBlank() bool {
	return e.isNull() || e.node.Kind == yaml.ScalarNode && strings.TrimSpace(e.node.Value) == ""
}

// text refuses an empty value: a `where` that got lost would protect nothing.
func (e yamlEntry) text() (string, error) {
	switch {
	case e.node == nil:
		return "", nil
	case e.node.Kind != yaml.ScalarNode:
		return "", e.blame(errors.New("it takes one value"))
	case e.isBlank():
		return "", e.blame(errors.New("give it a value, or leave it out"))
	}
	return e.node.Value, nil
}

// list takes one value as a list of one.
func (e yamlEntry) list() (values []string, err error) {
	if e.node == nil {
		return nil, nil
	}
	items := []*yaml.Node{e.node}
	if e.node.Kind == yaml.SequenceNode {
		items = e.node.Content
	}
	for _, item := range items {
		value, err := e.child(e.key, item).text()
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// each visits the entries of a mapping, in the file's order.
func (e yamlEntry) each(visit func(yamlEntry) error) error {
	if e.isNull() {
		return nil
	}
	if e.node.Kind != yaml.MappingNode {
		return e.blame(errors.New("it takes `key: value` entries, with a space after each colon"))
	}
	var nodes map[string]yaml.Node
	if err := e.node.Decode(&nodes); err != nil {
		return e.blame(errors.New(strings.TrimSpace(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:"))))
	}
	var entries []yamlEntry
	for _, key := range slices.Sorted(maps.Keys(nodes)) {
		entries = append(entries, e.child(key, new(nodes[key])))
	}
	slices.SortStableFunc(entries, func(a, b yamlEntry) int { return cmp.Or(a.line-b.line, a.column-b.column) })
	for _, entry := range entries {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// fields returns the entries of a mapping that has no keys but these.
func (e yamlEntry) fields(keys ...string) (map[string]yamlEntry, error) {
	fields := map[string]yamlEntry{}
	return fields, e.each(func(field yamlEntry) error {
		if fields[field.key] = field; slices.Contains(keys, field.key) {
			return nil
		}
		if e.node.Style == yaml.FlowStyle && field.isNull() {
			return usagef("%s: %q has no value: write a space after each colon, and put a value that has a comma in quotes", field.place(), field.key)
		}
		return usagef("%s: unknown key %q: the keys are %s", field.place(), field.key, strings.Join(keys, ", "))
	})
}
