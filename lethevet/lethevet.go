// Package lethevet is a static check that a rebuild gives the rows that the appends
// gave. The lethevet command runs it under go vet.
//
// A projection's code is any function that takes a lethe.Tables, and whatever is
// passed to lethe.On or lethe.Upgrade or set as a Handler's Apply. The check fails
// when that code reaches the clock, randomness, a listener, or iteration over a map
// whose order matters, and shows the chain of calls.
//
// A comment "//lethevet:allow" with a reason exempts its line, or the next one if it
// stands alone.
package lethevet

import (
	"go/token"
	"reflect"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Analyzer reports projections that a rebuild would not repeat.
var Analyzer = &analysis.Analyzer{
	Name:     "lethevet",
	Doc:      "check that Lethe projections reach no clock, randomness, listener or map order",
	Requires: []*analysis.Analyzer{graphAnalyzer},
	Run:      report,
}

// graphAnalyzer is apart because it alone has to run on every dependency.
var graphAnalyzer = &analysis.Analyzer{
	Name:       "lethereach",
	Doc:        "work out what each function and variable reaches",
	FactTypes:  []analysis.Fact{new(reaches)},
	ResultType: reflect.TypeFor[*graph](),
	Run: func(pass *analysis.Pass) (any, error) {
		g := newGraph(pass)
		g.exportFacts()
		return g, nil
	},
}

// hazard is something that differs between an append and its replay.
type hazard int

const (
	clock hazard = iota
	randomness
	listener
	mapOrder
	hazards
)

var wording = [hazards]struct{ what, fix string }{
	clock:      {"the clock", "use the event's Time or RecordedAt"},
	randomness: {"randomness", "make the value before the append, and put it in the event"},
	listener:   {"a listener", "a rebuild would repeat its side effects, so give it to Options.Listeners only"},
	mapOrder:   {"the order of a map", "sort the keys first, as with slices.Sorted(maps.Keys(m))"},
}

// reaches holds a chain of names that leads to each hazard, or none.
type reaches struct{ Chains [hazards][]string }

// AFact implements [analysis.Fact].
func (*reaches) AFact() {}

func report(pass *analysis.Pass) (any, error) {
	g := pass.ResultOf[graphAnalyzer].(*graph)
	for _, pos := range g.unexplained {
		pass.Reportf(pos, "%s needs a reason", allowDirective)
	}
	type finding struct {
		token.Pos
		hazard
	}
	reported := map[finding]bool{}
	for h := range hazards {
		// Each root answers for itself, so that one mistake is reported once.
		chains := g.chains(h, func(n *node) bool { return !n.isRoot })
		for _, root := range g.roots {
			for _, s := range root.steps {
				if chain := s.chain(h, chains); chain != nil && !reported[finding{s.pos, h}] {
					reported[finding{s.pos, h}] = true
					pass.Reportf(s.pos, "projection reaches %s: %s → %s; %s", wording[h].what, root.name, strings.Join(chain, " → "), wording[h].fix)
				}
			}
		}
	}
	return nil, nil
}
