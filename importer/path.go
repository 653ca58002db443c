package importer

import (
	"slices"
	"strconv"
	"strings"
)

// path leads to values in a record. It is written with dots. "*" is any field
// or list item, and a final "**" is a value with everything below it. A path
// that starts with a dot starts at the value that a rule is being applied to.
type path struct {
	relative bool
	steps    []string
}

func at(text string) path {
	rest, relative := strings.CutPrefix(text, ".")
	if rest == "" {
		return path{relative: relative}
	}
	return path{relative: relative, steps: strings.Split(rest, ".")}
}

func paths(texts ...string) []path {
	parsed := make([]path, len(texts))
	for i, text := range texts {
		parsed[i] = at(text)
	}
	return parsed
}

// scope is where a rule is applied.
type scope struct {
	record *record
	item   int32
	// found, if set, stands in for the item's text.
	found string
}

func (r *record) root() scope { return scope{record: r} }

// visit calls yield for each value at the path, until it returns false.
func (p path) visit(s scope, yield func(n int32) bool) {
	if p.relative {
		s.record.walk(s.item, p.steps, yield)
	} else {
		s.record.walk(0, p.steps, yield)
	}
}

func (r *record) walk(n int32, steps []string, yield func(int32) bool) bool {
	if len(steps) == 0 {
		return yield(n)
	}
	step, end := steps[0], r.nodes[n].next
	if step == "**" {
		for ; n < end; n++ {
			if !yield(n) {
				return false
			}
		}
		return true
	}
	for child := n + 1; child < end; child = r.nodes[child].next {
		if (r.nodes[child].name == step || step == "*") && !r.walk(child, steps[1:], yield) {
			return false
		}
	}
	return true
}

// text returns the first string or number at the path that is not empty.
func (p path) text(s scope) (text string) {
	if p.relative && len(p.steps) == 0 && s.found != "" {
		return s.found
	}
	p.visit(s, func(n int32) bool {
		text = s.record.scalar(n)
		return text == ""
	})
	return text
}

// location returns the names and list indices that lead to a node.
func (r *record) location(n int32) []string {
	var steps []string
	for ; n > 0; n = r.nodes[n].parent {
		step := r.nodes[n].name
		if parent := r.nodes[n].parent; r.kind(parent) == '[' {
			index := 0
			for sibling := parent + 1; sibling != n; sibling = r.nodes[sibling].next {
				index++
			}
			step = strconv.Itoa(index)
		}
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps
}
