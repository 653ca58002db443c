package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

// file is what a settings file gives.
type file struct {
	values map[string]given
	json   bool
}

func readFile(path string, required bool) (file, error) {
	if path == "" {
		return file{}, model.Invalidf("--%s is empty: give it a file, or leave it out for %s", ConfigFlag, DefaultFile)
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !required {
		return file{}, nil
	}
	if err != nil {
		return file{}, model.Invalidf("reading the settings: %v", err)
	}
	// Nodes rather than a struct, because the decoder's own errors quote values.
	var documents []yaml.Node
	if err := yaml.Load(content, &documents, yaml.WithV3Defaults(), yaml.WithAllDocuments()); err != nil {
		return file{}, model.Invalidf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	var entries []*yaml.Node
	for _, document := range documents {
		top := document.Content[0]
		if top.Kind != yaml.MappingNode && !isNull(top) {
			return file{}, model.Invalidf("%s:%d: write one `key: value` a line, with a space after the colon", path, top.Line)
		}
		entries = append(entries, top.Content...)
	}
	return parseEntries(path, entries)
}

// parseEntries reads nodes that are by turns a key and its value.
func parseEntries(path string, entries []*yaml.Node) (file, error) {
	parsed := file{values: map[string]given{}}
	for entry := range slices.Chunk(entries, 2) {
		key, value := entry[0], entry[1]
		name := strings.ReplaceAll(key.Value, "_", "-")
		place := fmt.Sprintf("%s:%d", path, key.Line)
		origin := place + ": " + key.Value
		index := slices.IndexFunc(All, func(s Setting) bool { return s.Name == name })
		_, repeated := parsed.values[name]
		text := value.Value
		switch {
		case index < 0 && name != JSONFlag:
			return file{}, model.Invalidf("%s: unknown key %q: the keys are %s", place, key.Value, keys())
		case repeated:
			return file{}, model.Invalidf("%s is given twice", origin)
		case value.Kind != yaml.ScalarNode:
			return file{}, model.Invalidf("%s takes one plain value", origin)
		case name == JSONFlag:
			if value.Decode(&parsed.json) != nil {
				return file{}, model.Invalidf("%s takes true or false", origin)
			}
		case isNull(value):
			text = ""
		case All[index].location:
			text = locate(text, filepath.Dir(path))
		}
		parsed.values[name] = given{text, origin}
	}
	return parsed, nil
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func keys() string {
	var names []string
	for _, s := range All {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ") + " and " + JSONFlag
}

// locate takes a relative path from the file's directory, so that one file
// means one store wherever a command is run.
func locate(value, dir string) string {
	if rest, tilde := strings.CutPrefix(value, "~/"); tilde {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	// A colon marks a URL or env:NAME. A key put where its location belongs must
	// stay as it is, to be recognised and refused.
	_, notALocation := masterkey.Parse(value)
	if notALocation != nil || strings.TrimSpace(value) == "" || strings.Contains(value, ":") || filepath.IsAbs(value) {
		return value
	}
	return filepath.Join(dir, value)
}
