package importer

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

// maxNodes is more values than an event within the size limit can hold.
const maxNodes = lethe.MaxEventBytes / 2

// maxSteps bounds the values that rules pass on their way through one record. Rules that
// look at the whole record for each item of a list could take its size squared.
const maxSteps = 30_000_000

var errTooManySteps = errors.New("has too many fields and list items together: the rules passed their limit of 30 million steps")

// record is a source record, parsed once so that the many rules that read it
// do not each search its text. It is reused from one record to the next.
type record struct {
	text    string
	nodes   []node // in the order of the text
	steps   int    // taken by rules; parse does not reset it
	input   bytes.Buffer
	decoder jsontext.Decoder
}

type node struct {
	name       string // in its object
	from       int32  // where its name starts
	start, end int32  // of its value
	parent     int32
	index      int32 // among its parent's children
	next       int32 // the first node that is not below it
}

func (r *record) parse(text []byte) error {
	if cap(r.nodes) > maxNodes/16 {
		r.nodes = nil // one huge record must not hold memory for the whole import
	}
	r.text, r.nodes = string(text), r.nodes[:0]
	r.input = *bytes.NewBuffer(text)
	// A repeated name is left for the draft to judge.
	r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true))
	if r.decoder.PeekKind() != '{' {
		return errors.New(causeNotObject)
	}
	err := r.parseValue(node{parent: -1})
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		// The library's own message quotes the record.
		return fmt.Errorf("%s, at byte %d", causeNotJSON, syntax.ByteOffset+1)
	}
	if err == nil && strings.TrimSpace(r.text[r.nodes[0].end:]) != "" {
		return errors.New(causeNotJSON)
	}
	return err
}

func (r *record) parseValue(n node) error {
	if len(r.nodes) == maxNodes {
		return errors.New(causeTooLarge)
	}
	if r.decoder.StackDepth() > maxScanDepth {
		return errors.New(causeTooDeep)
	}
	index := r.count()
	r.nodes = append(r.nodes, n)
	var start int32
	var err error
	if kind := r.decoder.PeekKind(); kind == '{' || kind == '[' {
		start, err = r.parseChildren(index, kind)
	} else {
		start, err = r.readScalar()
	}
	parsed := &r.nodes[index]
	parsed.start, parsed.end, parsed.next = start, r.offset(), r.count()
	return err
}

func (r *record) parseChildren(parent int32, kind jsontext.Kind) (start int32, err error) {
	if _, err := r.decoder.ReadToken(); err != nil {
		return 0, err
	}
	start = r.offset() - 1
	child := node{parent: parent, index: -1}
	for next := r.decoder.PeekKind(); next != '}' && next != ']'; next = r.decoder.PeekKind() {
		child.index++
		if kind == '{' {
			if child.from, err = r.readScalar(); err != nil {
				return 0, err
			}
			child.name = unquote(r.text[child.from:r.offset()])
		}
		if err := r.parseValue(child); err != nil {
			return 0, err
		}
	}
	_, err = r.decoder.ReadToken()
	return start, err
}

func (r *record) readScalar() (start int32, err error) {
	raw, err := r.decoder.ReadValue()
	return r.offset() - int32(len(raw)), err
}

func (r *record) offset() int32 { return int32(r.decoder.InputOffset()) }
func (r *record) count() int32  { return int32(len(r.nodes)) }

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return gjson.Parse(quoted).Str
}

// kind is the first character of a node's value.
func (r *record) kind(n int32) byte { return r.text[r.nodes[n].start] }

// takeStep reports false once the rules have taken too many. What they find is then incomplete.
func (r *record) takeStep() bool {
	r.steps++
	return r.steps <= maxSteps
}

func (r *record) raw(n int32) string { return r.text[r.nodes[n].start:r.nodes[n].end] }

// holds reports whether n is the node above, or is below it.
func (r *record) holds(above, n int32) bool { return above <= n && n < r.nodes[above].next }

// scalar returns the text of a string, a number or a flag, and "" for anything else.
func (r *record) scalar(n int32) string {
	raw := r.raw(n)
	switch raw[0] {
	case '"':
		return unquote(raw)
	case '{', '[', 'n':
		return ""
	}
	return strings.TrimSuffix(raw, ".0") // as tools that hold every number as a float write 17
}

// without returns the record's text less some members of objects, which are in order.
func (r *record) without(members []int32) []byte {
	kept := make([]byte, 0, len(r.text))
	copied := 0
	for _, n := range members {
		member := &r.nodes[n]
		if int(member.from) < copied {
			continue // it went with one above it
		}
		kept = bytes.TrimRight(append(kept, r.text[copied:member.from]...), " \t\r\n")
		copied = int(member.end)
		// One comma goes with the member: the one before it, or else the one after.
		if rest := strings.TrimLeft(r.text[copied:], " \t\r\n"); kept[len(kept)-1] == ',' {
			kept = kept[:len(kept)-1]
		} else if rest[0] == ',' {
			copied = len(r.text) - len(rest) + 1
		}
	}
	return append(kept, r.text[copied:]...)
}

func containsFold(names []string, name string) bool {
	for _, candidate := range names {
		if len(candidate) == len(name) && strings.EqualFold(candidate, name) {
			return true
		}
	}
	return false
}
