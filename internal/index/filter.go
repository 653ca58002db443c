package index

import "slices"

// Filter is the part of a query that an index can answer. An event passes when
// it meets every condition.
type Filter struct {
	// Terms are sets, from each of which the event has a term.
	Terms [][]Term
	// Action, if set, must accept the event's action.
	Action func(string) bool
	Span   Span
}

// Narrows reports whether the filter can rule out any event.
func (f *Filter) Narrows() bool { return f.UsesLists() || f.Span != AllTime }

// UsesLists reports whether the filter needs more of a block than its span.
func (f *Filter) UsesLists() bool { return len(f.Terms) > 0 || f.Action != nil }

// Parts returns the parts of a block that Select reads, in order.
func (f *Filter) Parts() []int {
	var parts []int
	for _, set := range f.Terms {
		for _, term := range set {
			parts = append(parts, term.Part())
		}
	}
	if f.Span != AllTime {
		parts = append(parts, SpanPart)
	}
	if f.Action != nil {
		parts = append(parts, ActionsPart)
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// Passes tests one event.
func (f *Filter) Passes(entry Entry) bool {
	micros, action, terms := entry.split()
	if micros < f.Span.Earliest || micros > f.Span.Latest {
		return false
	}
	for _, set := range f.Terms {
		found := false
		for rest := terms; !found && len(rest) > 0; rest = rest[termBytes:] {
			found = slices.Contains(set, readTerm(rest))
		}
		if !found {
			return false
		}
	}
	return f.Action == nil || f.Action(string(action))
}

// Select returns the sorted numbers of the block's events that may pass, or all
// when only their times could tell.
func (f *Filter) Select(block *Block) (numbers []int, all bool, err error) {
	if f.Span != AllTime {
		if span, err := block.Span(); err != nil || !span.Overlaps(f.Span) {
			return nil, false, err
		}
	}
	all = true
	narrow := func(found []int) {
		slices.Sort(found)
		found = slices.Compact(found)
		if !all {
			found = slices.DeleteFunc(found, func(number int) bool {
				_, kept := slices.BinarySearch(numbers, number)
				return !kept
			})
		}
		numbers, all = found, false
	}
	for _, set := range f.Terms {
		var found []int
		for _, term := range set {
			if found, err = block.AppendTerm(found, term); err != nil {
				return nil, false, err
			}
		}
		if narrow(found); len(numbers) == 0 {
			return nil, false, nil
		}
	}
	if f.Action != nil {
		found, err := block.appendActions(nil, f.Action)
		if err != nil {
			return nil, false, err
		}
		narrow(found)
	}
	return numbers, all, nil
}
