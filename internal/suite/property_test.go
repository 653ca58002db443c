package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

var cast = []lethe.Party{ana, ben, admin}

// modelEvent is what the log should hold at one sequence number.
type modelEvent struct {
	action string
	// when is the time that its age runs from.
	when time.Time
	// given, people and gone are set for a caller's event. people are its actor and
	// target as places in cast, and gone says which of them read as erased.
	given  *lethe.Event
	people [2]int
	gone   [2]bool
}

// history runs random steps on a log and on a plain model of it.
type history struct {
	*fixture
	random   *rand.Rand
	events   []modelEvent
	erasedAt map[int]time.Time
	period   time.Duration
	pruned   int
}

func TestRandomHistoriesMatchAPlainModel(t *testing.T) {
	eachCase(t, map[string]uint64{"seed 1": 1, "seed 2": 2, "seed 3": 3}, runHistory)
}

func runHistory(t *testing.T, f *fixture, seed uint64) {
	h := &history{fixture: f, random: rand.New(rand.NewPCG(seed, 0)), erasedAt: map[int]time.Time{}}
	steps := []func(){
		h.appendNew, h.appendNew, h.appendNew, h.appendNew, h.appendAgain, h.appendAgain,
		h.eraseSomeone, h.setPeriod, h.pruneOld, h.pruneOld, h.wait, h.reopen, h.compare,
	}
	for n := 1; n <= 80; n++ {
		h.clock.advance(time.Second)
		if steps[h.random.IntN(len(steps))](); t.Failed() {
			t.Fatalf("after step %d", n)
		}
	}
	h.compare()
	h.verifies()
}

func (h *history) days(upTo int) time.Duration { return time.Duration(h.random.IntN(upTo+1)) * day }

func (h *history) wait() { h.clock.advance(h.days(25)) }

func (h *history) addOwn(action string) {
	h.events = append(h.events, modelEvent{action: action, when: h.clock.now()})
}

func (h *history) appendNew() {
	now, people := h.clock.now(), [2]int(h.random.Perm(len(cast)))
	actor, target := cast[people[0]], cast[people[1]]
	given := &lethe.Event{
		ID: fmt.Sprint("e-", len(h.events)+1), Action: "member.met", Time: now.Add(10*day - h.days(40)),
		Actor: &actor, Targets: []lethe.Party{target}, Data: jsonf(`"%s and %s"`, actor.Name, target.Name),
	}
	event := modelEvent{action: given.Action, when: slices.MinFunc([]time.Time{now, given.Time}, time.Time.Compare), given: given, people: people}
	for role, person := range people {
		erasedAt, wasErased := h.erasedAt[person]
		event.gone[role] = wasErased && now.Sub(erasedAt) < 30*day && !given.Time.After(erasedAt)
	}
	h.events = append(h.events, event)
	testkit.Equal(h.t, "the append", h.append(*given), lethe.Appended{Appended: 1, LastSeq: int64(len(h.events))})
}

func (h *history) appendAgain() {
	var repeats []lethe.Event
	for _, event := range h.events {
		if event.given != nil && h.random.IntN(2) == 0 {
			repeats = append(repeats, *event.given)
		}
	}
	testkit.Equal(h.t, "the repeat", h.append(repeats...), lethe.Appended{Duplicates: len(repeats), LastSeq: int64(len(h.events))})
}

// role returns the role in which an event still names someone, or -1.
func (e *modelEvent) role(person int) int {
	if role := slices.Index(e.people[:], person); e.given != nil && role >= 0 && !e.gone[role] {
		return role
	}
	return -1
}

func (h *history) eventsOf(person int) (seqs []int64) {
	for i := range h.events {
		if h.events[i].role(person) >= 0 {
			seqs = append(seqs, int64(i+1))
		}
	}
	return seqs
}

func (h *history) eraseSomeone() {
	person := h.random.IntN(len(cast))
	name, seqs := []string{cast[person].ID, cast[person].Email}[h.random.IntN(2)], h.eventsOf(person)
	if len(seqs) == 0 {
		failsWith(h.t, testkit.ErrOf(h.log.Erase(h.ctx, who(name), "")), lethe.ErrUnknownPerson)
		return
	}
	for _, seq := range seqs {
		event := &h.events[seq-1]
		event.gone[event.role(person)] = true
	}
	h.erasedAt[person] = h.clock.now()
	h.addOwn(actionErased)
	testkit.Equal(h.t, "the erasure event", h.erase(name).Seq, int64(len(h.events)))
}

func (h *history) setPeriod() {
	if period := h.days(10); period != h.period {
		h.period = period
		h.addOwn(actionRetentionSet)
	}
	h.keep(lethe.Period(h.period))
}

func (h *history) pruneOld() {
	before := h.pruned
	for i := before; i < len(h.events)-1 && h.period != 0; i++ {
		event := h.events[i]
		old := h.clock.now().Sub(event.when) > h.period
		if !old && event.given != nil {
			break
		}
		if old && event.action != actionPruned {
			h.pruned = i + 1
		}
	}
	if h.pruned > before {
		h.addOwn(actionPruned)
	}
	h.checkpoint()
	testkit.Equal(h.t, "pruned", h.prune().Pruned, int64(h.pruned-before))
}

func (e *modelEvent) text() string {
	if e.given == nil {
		return e.action
	}
	words, data := []string{e.action}, string(e.given.Data)
	for role, person := range e.people {
		values := valuesOf(cast[person])
		if e.gone[role] {
			values, data = slices.Repeat([]string{lethe.Redacted}, 3), `"`+lethe.Redacted+`"`
		}
		words = append(words, values...)
	}
	return strings.Join(append(words, data), " ")
}

func storedText(event lethe.StoredEvent) string {
	if event.Actor == nil {
		return event.Action
	}
	return strings.Join(slices.Concat([]string{event.Action}, valuesOf(*event.Actor), valuesOf(event.Targets[0]), []string{string(event.Data)}), " ")
}

func (h *history) compare() {
	stored := h.search("")
	if len(stored) != len(h.events) {
		h.t.Fatalf("the log has %d events, want %d", len(stored), len(h.events))
	}
	for i, event := range stored {
		want := &h.events[i]
		testkit.Equal(h.t, fmt.Sprint("event ", i+1), storedText(event), want.text())
		testkit.Equal(h.t, "erased, lost, archived", [3]bool{event.Erased, event.KeyLost, event.Archived}, [3]bool{want.gone[0] || want.gone[1], false, i < h.pruned})
	}
	for person, party := range cast {
		h.finds("person:"+party.Email, h.eventsOf(person)...)
	}
}
