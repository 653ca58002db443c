package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/model"
)

const (
	maxPeriods = 96
	maxActions = 100
	// microsPerSecond is also the shortest period.
	microsPerSecond = int64(time.Second / time.Microsecond)
)

// widenings lead from a second over 5, 10 and 30 seconds, the same in minutes, and 1, 3, 6
// and 12 hours to a day. After that a period doubles.
var widenings = []int64{5, 2, 3, 2, 5, 2, 3, 2, 3}

// tally counts times in periods that it widens as their range grows, so that one pass and
// little memory will do. Times are in microseconds.
type tally struct {
	// since and until bound what add counts.
	since, until  int64
	offset, width int64
	widened       int
	// counts[0] is of the period with the number first, counted from 1970.
	first   int64
	counts  []int64
	actions map[string]int64

	uncounted, damaged int64
}

func newTally(since, until time.Time, offset time.Duration) *tally {
	t := &tally{since: math.MinInt64, until: math.MaxInt64, offset: offset.Microseconds(), width: microsPerSecond, actions: map[string]int64{}}
	roundedUp := func(at time.Time) int64 { return at.Add(time.Microsecond - 1).UnixMicro() }
	if !since.IsZero() {
		t.since = roundedUp(since)
	}
	if !until.IsZero() {
		t.until = roundedUp(until)
	}
	return t
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// add counts those of an action's times that are within the query's.
func (t *tally) add(action string, times ...int64) {
	var count int64
	for _, micros := range times {
		if t.since <= micros && micros < t.until {
			*t.period(micros)++
			count++
		}
	}
	if count > 0 {
		t.actions[action] += count
	}
}

// addMatch counts an event that is known to match.
func (t *tally) addMatch(action string, micros int64) {
	*t.period(micros)++
	t.actions[action]++
}

// period returns the count of the period of a time, and makes room for it.
func (t *tally) period(micros int64) *int64 {
	for {
		number := floorDiv(micros+t.offset, t.width)
		if len(t.counts) == 0 {
			t.first, t.counts = number, []int64{0}
		}
		switch last := t.first + int64(len(t.counts)) - 1; {
		case t.first <= number && number <= last:
			return &t.counts[number-t.first]
		case max(last, number)-min(t.first, number) >= maxPeriods:
			t.widen()
		case number < t.first:
			t.first, t.counts = number, append(make([]int64, t.first-number), t.counts...)
		default:
			t.counts = append(t.counts, make([]int64, number-last)...)
		}
	}
}

func (t *tally) widen() {
	factor := int64(2)
	if t.widened < len(widenings) {
		factor = widenings[t.widened]
	}
	first := floorDiv(t.first, factor)
	counts := make([]int64, floorDiv(t.first+int64(len(t.counts))-1, factor)-first+1)
	for i, count := range t.counts {
		counts[floorDiv(t.first+int64(i), factor)-first] += count
	}
	t.first, t.counts, t.width, t.widened = first, counts, t.width*factor, t.widened+1
}

// histogram stretches the periods over the times that the query asks for.
func (t *tally) histogram(now time.Time) model.Histogram {
	h := model.Histogram{Counts: []int64{}, Actions: []model.ActionCount{}, Uncounted: t.uncounted, Damaged: t.damaged}
	if len(t.counts) == 0 {
		return h
	}
	if t.since != math.MinInt64 {
		t.period(t.since)
		t.period(max(t.since, min(t.until-1, now.UnixMicro())))
	}
	h.Counts, h.Start, h.Seconds = t.counts, time.UnixMicro(t.first*t.width-t.offset).UTC(), t.width/microsPerSecond
	for action, count := range t.actions {
		h.Actions, h.Total = append(h.Actions, model.ActionCount{Action: action, Count: count}), h.Total+count
	}
	slices.SortFunc(h.Actions, func(a, b model.ActionCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Action, b.Action))
	})
	h.Actions = h.Actions[:min(len(h.Actions), maxActions)]
	return h
}
