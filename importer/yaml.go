package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lethe/lethe"
)

const (
	// MaxRulesBytes is the most that [ParseRules] reads.
	MaxRulesBytes = 256 << 10
	// maxRulesWork bounds the rules once their anchors are written out, in about bytes.
	maxRulesWork  = 4 * MaxRulesBytes
	maxRulesDepth = 32
)

// invalidError is a fault in rules or options.
type invalidError string

func (e invalidError) Error() string        { return string(e) }
func (e invalidError) Is(target error) bool { return target == lethe.ErrInvalid }

// yamlReader walks a YAML document, and keeps its first fault. After that it
// yields nothing more.
type yamlReader struct {
	err         error
	work, depth int
}

// keys holds what reads the value of each key that a mapping may have.
type keys map[string]func(*yaml.Node)

func (y *yamlReader) fail(n *yaml.Node, format string, args ...any) {
	if y.err == nil {
		y.err = invalidError(fmt.Sprintf("line %d: ", n.Line) + fmt.Sprintf(format, args...))
	}
}

// enter calls read with a node, or with what it stands for if it is an alias.
func (y *yamlReader) enter(n *yaml.Node, read func(*yaml.Node)) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	y.work += 16 + len(n.Value)
	if y.depth++; y.work > maxRulesWork || y.depth > maxRulesDepth {
		y.fail(n, "the rules are too large or too deep once their anchors are written out")
	}
	if y.err == nil {
		read(n)
	}
	y.depth--
}

// items reads each item of a list, and of the lists in it. Anything else is a list of one.
func (y *yamlReader) items(n *yaml.Node, read func(*yaml.Node)) {
	y.enter(n, func(n *yaml.Node) {
		if n.Kind != yaml.SequenceNode {
			read(n)
			return
		}
		for _, item := range n.Content {
			y.items(item, read)
		}
	})
}

// pairs reads each key of a mapping, those that "<<" merges into it first.
func (y *yamlReader) pairs(n *yaml.Node, read func(key, value *yaml.Node)) {
	y.enter(n, func(n *yaml.Node) {
		if n.Kind != yaml.MappingNode {
			y.fail(n, "expected keys with values")
			return
		}
		seen := map[string]bool{}
		for pair := range slices.Chunk(n.Content, 2) {
			switch key := y.text(pair[0]); {
			case seen[key]:
				y.fail(pair[0], "the key %q is given twice", key)
			case key == "<<":
				y.items(pair[1], func(merged *yaml.Node) { y.pairs(merged, read) })
			default:
				seen[key] = true
				y.enter(pair[1], func(value *yaml.Node) { read(pair[0], value) })
			}
		}
	})
}

func (y *yamlReader) mapping(n *yaml.Node, known keys) {
	y.pairs(n, func(key, value *yaml.Node) {
		if read := known[key.Value]; read != nil {
			read(value)
		} else if value.Tag == "!!null" && n.Style&yaml.FlowStyle != 0 {
			y.fail(key, "text with braces or commas needs quotes around it")
		} else {
			y.fail(key, "unknown key %q: the keys here are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	})
}

func (y *yamlReader) text(n *yaml.Node) (text string) {
	y.enter(n, func(n *yaml.Node) {
		if text = n.Value; n.Kind != yaml.ScalarNode {
			y.fail(n, "expected text, which needs quotes if it starts with a brace or a bracket")
		} else if n.Tag == "!!null" {
			y.fail(n, "a value is missing")
		}
	})
	return text
}

func (y *yamlReader) texts(n *yaml.Node) (texts []string) {
	y.items(n, func(item *yaml.Node) { texts = append(texts, y.text(item)) })
	return texts
}

func (y *yamlReader) pattern(n *yaml.Node) *regexp.Regexp {
	pattern, err := regexp.Compile(y.text(n))
	if y.work += maxRulesWork / 1000; err != nil {
		y.fail(n, "%v", err)
	}
	return pattern
}

// into makes an entry of [keys] that stores what it reads.
func into[T any](field *T, read func(*yaml.Node) T) func(*yaml.Node) {
	return func(n *yaml.Node) { *field = read(n) }
}
