package importer

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// path leads to values in a record. docs/import-rules.md describes the notation.
type path struct {
	text     string
	relative bool // it starts at the value that a rule is being applied to
	steps    []step
	// oneOf, if set, replaces the steps: the first of these that has a value is used.
	oneOf []path
}

type step struct {
	name  string
	index int32 // the list item that name also stands for, or -1
	// where, if set, makes this the step from a list to the items that pass it.
	where *test
}

const (
	anyKey   = "*"
	anyDepth = "**"
)

var (
	stepSyntax = regexp.MustCompile(`^((?:\\.|[^.\[\]\\])+)(?:\[([^=\]]+)=([^\]]*)\])?(?:\.|$)`)
	escapes    = regexp.MustCompile(`\\(.)`)

	errPathSyntax = errors.New("not a path such as user.email, items.*.id or items[kind=user].id")
)

func parsePath(text string) (path, error) {
	rest, relative := strings.CutPrefix(text, ".")
	p := path{text: text, relative: relative}
	if text == "" || rest != "" && strings.HasSuffix(rest, ".") && !strings.HasSuffix(rest, `\.`) {
		return p, errPathSyntax
	}
	for rest != "" {
		m := stepSyntax.FindStringSubmatch(rest)
		if m == nil || m[1] == anyDepth && rest != anyDepth {
			return p, errPathSyntax
		}
		rest = rest[len(m[0]):]
		next := step{name: escapes.ReplaceAllString(m[1], "$1"), index: -1}
		if index, err := strconv.ParseUint(next.name, 10, 31); err == nil {
			next.index = int32(index)
		}
		p.steps = append(p.steps, next)
		if m[2] != "" {
			sibling, err := parsePath("." + m[2])
			if err != nil {
				return p, err
			}
			where := &test{template: template{{path: &sibling}}, globs: strings.Split(m[3], ",")}
			p.steps = append(p.steps, step{name: anyKey, where: where})
		}
	}
	return p, nil
}

// isFixed reports whether [lethe.NewFormat] can follow the path by itself.
func (p *path) isFixed() bool {
	return p.oneOf == nil && !slices.ContainsFunc(p.steps, func(s step) bool { return s.where != nil })
}

// dotted writes names as [lethe.NewFormat] takes them.
func dotted(names []string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = strings.ReplaceAll(name, ".", `\.`)
	}
	return strings.Join(escaped, ".")
}

// scope is where a rule is applied.
type scope struct {
	record *record
	// base is where paths start, and item is where relative ones do.
	base, item int32
	// found, if set, stands in for the item's text.
	found string
}

func (r *record) root() scope { return scope{record: r} }

func (s scope) at(item int32) scope { return scope{record: s.record, base: s.base, item: item} }

// visit calls yield for each value at the path, until it returns false.
func (p *path) visit(s scope, yield func(n int32) bool) {
	switch {
	case p.oneOf != nil:
		for i := range p.oneOf {
			if option := &p.oneOf[i]; option.first(s) >= 0 {
				option.visit(s, yield)
				return
			}
		}
	case p.relative:
		s.walk(s.item, p.steps, yield)
	default:
		s.walk(s.base, p.steps, yield)
	}
}

func (s scope) walk(n int32, steps []step, yield func(int32) bool) bool {
	if len(steps) == 0 {
		return yield(n)
	}
	nodes := s.record.nodes
	step, end := &steps[0], nodes[n].next
	if step.name == anyDepth {
		for ; n < end; n++ {
			if !s.record.takeStep() || !yield(n) {
				return false
			}
		}
		return true
	}
	isAny, isIndex := step.name == anyKey, step.index >= 0 && s.record.kind(n) == '['
	for child := n + 1; child < end; child = nodes[child].next {
		if !s.record.takeStep() {
			return false
		}
		fits := isAny || nodes[child].name == step.name || isIndex && nodes[child].index == step.index
		if fits && (step.where == nil || step.where.passes(s.at(child))) && !s.walk(child, steps[1:], yield) {
			return false
		}
	}
	return true
}

// first returns the first value at the path that is not null or "", or else -1.
func (p *path) first(s scope) int32 {
	found := int32(-1)
	p.visit(s, func(n int32) bool {
		if raw := s.record.raw(n); raw != "null" && raw != `""` {
			found = n
		}
		return found < 0
	})
	return found
}

// read returns the first text at the path that is not empty, and where it is.
func (p *path) read(s scope) (text string, at int32) {
	if p.relative && len(p.steps) == 0 && s.found != "" {
		return s.found, -1
	}
	p.visit(s, func(n int32) bool {
		text, at = s.record.scalar(n), n
		return text == ""
	})
	return text, at
}

// location returns the names and list indices that lead to a node.
func (r *record) location(n int32) []string {
	steps := make([]string, 0, 3)
	for ; n > 0; n = r.nodes[n].parent {
		if node := &r.nodes[n]; r.kind(node.parent) == '[' {
			steps = append(steps, strconv.Itoa(int(node.index)))
		} else {
			steps = append(steps, node.name)
		}
	}
	slices.Reverse(steps)
	return steps
}

func (p *path) names() []string {
	names := make([]string, len(p.steps))
	for i, step := range p.steps {
		names[i] = step.name
	}
	return names
}
