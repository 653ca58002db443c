package sourcing

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// history runs random steps on a store and on a plain model of the club.
type history struct {
	*fixture
	random *rand.Rand
	// version is that of the projections, which the store may be open without.
	version int
	bare    bool

	members []person
	totals  map[string]int
	// names are what each stream's events say, in order.
	names map[string][]string
	// live are the places in members of those who are not erased.
	live []int
	gone []string
}

func TestRandomHistoriesMatchAPlainModel(t *testing.T) {
	eachCase(t, map[string]uint64{"seed 1": 1, "seed 2": 2}, func(t *testing.T, s *site, seed uint64) {
		h := &history{fixture: s.open(members(), tallies()), random: rand.New(rand.NewPCG(seed, 0)), version: 1, totals: map[string]int{}, names: map[string][]string{}}
		steps := []func(){
			h.joinSomeone, h.joinSomeone, h.renameSomeone, h.renameSomeone, h.countSomething, h.countSomething,
			h.eraseSomeone, h.pruneSome, h.damageAndRebuild, h.restart, h.compare,
		}
		for n := 1; n <= 70; n++ {
			h.advance(time.Second)
			if steps[h.random.IntN(len(steps))](); t.Failed() {
				t.Fatalf("at step %d", n)
			}
		}
		h.compare()
		h.rebuildsTheSame()
		h.storeHides(h.gone...)
		h.isSound()
	})
}

// write appends an event by one of the three ways in.
func (h *history) write(event lethe.Event) {
	version := int64(len(h.names[event.Stream]))
	switch way := h.random.IntN(3); {
	case way == 0:
		h.enqueue(event)
	case way == 1:
		testkit.Check(h.t, h.log.Update(h.ctx, func(ctx context.Context, tx *lethe.Tx) error { return testkit.ErrOf(tx.Append(ctx, event)) }))
	case event.Stream != "":
		h.appendTo(event.Stream, version, event)
	default:
		h.append(event)
	}
}

func (h *history) joinSomeone() {
	n := len(h.members)
	p := person{fmt.Sprintf("m%02d", n), fmt.Sprintf("Member-%02d", n), fmt.Sprintf("member%02d@example.org", n), 20 + n}
	h.write(p.joins())
	h.members, h.live, h.names[p.stream()] = append(h.members, p), append(h.live, n), []string{p.name}
}

func (h *history) someone() int {
	if len(h.live) == 0 {
		h.joinSomeone()
	}
	return h.live[h.random.IntN(len(h.live))]
}

func (h *history) renameSomeone() {
	n := h.someone()
	p := &h.members[n]
	p.name += "+"
	h.write(p.becomes(p.name))
	h.names[p.stream()] = append(h.names[p.stream()], p.name)
}

func (h *history) countSomething() {
	counter := fmt.Sprint(h.random.IntN(3))
	h.write(count(counter))
	h.totals[counter]++
}

func (h *history) eraseSomeone() {
	n := h.someone()
	p := h.members[n]
	h.erase(p)
	names := h.names[p.stream()]
	h.gone = append(h.gone, names[0], p.email)
	h.names[p.stream()] = slices.Repeat([]string{lethe.Redacted}, len(names))
	h.members[n], h.live = p.erased(), slices.DeleteFunc(h.live, func(other int) bool { return other == n })
}

// pruneSome lets more happen between the segment's end and its snapshot.
func (h *history) pruneSome() {
	last := h.age()
	[]func(){h.countSomething, h.renameSomeone, h.eraseSomeone}[h.random.IntN(3)]()
	if h.bare {
		failsWith(h.t, h.tryPrune(), lethe.ErrMissingProjection)
		h.useCode()
	}
	testkit.Check(h.t, h.tryPrune())
	testkit.Equal(h.t, "pruned events", h.info().Pruned, last)
}

func (h *history) damageAndRebuild() {
	h.useCode()
	testkit.Check(h.t, h.log.CatchUp(h.ctx))
	h.exec("UPDATE tallies SET total = -1; DELETE FROM members")
	testkit.Must(h.log.Rebuild(h.ctx, lethe.RebuildOptions{FromArchive: h.random.IntN(3) == 0}))(h.t)
	h.compare()
}

// restart opens the store as it was, with a new version, or without the projections.
func (h *history) restart() {
	way := h.random.IntN(3)
	h.reopen()
	if h.bare = true; way < 2 {
		h.version += way
		h.useCode()
	}
}

func (h *history) useCode() {
	if h.bare {
		h.reopen(members(), atVersion(h.version, tallies()))
		h.bare = false
	}
}

func (h *history) compare() {
	h.useCode()
	testkit.Check(h.t, h.log.CatchUp(h.ctx))
	h.hasMembers(h.members...)
	var totals []string
	for _, counter := range slices.Sorted(maps.Keys(h.totals)) {
		totals = append(totals, fmt.Sprintf("%s|%d", counter, h.totals[counter]))
	}
	h.hasTallies(totals...)
	for stream, want := range h.names {
		var names []string
		for _, event := range h.stream(stream, 0) {
			if joined.Is(event) {
				names = append(names, testkit.Must(joined.Decode(event))(h.t).Value.Name)
			} else {
				names = append(names, testkit.Must(renamed.Decode(event))(h.t).Value.Name)
			}
		}
		testkit.Equal(h.t, "the names on "+stream, names, want)
	}
}
