package harness

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lethe/lethe"
)

// ErrBroken marks a broken promise.
var ErrBroken = errors.New("a promise is broken")

// outcome is what the store has said of a request. The zero value is that none was made.
type outcome int

const (
	refused outcome = iota + 1
	// unknown is also the outcome of a request under way.
	unknown
	acknowledged
)

// known is what the store had said at one moment.
type known struct {
	// events are by id.
	events   map[string]outcome
	erasures map[person]outcome
	// holds stand, and their release has not been asked for.
	holds map[string]bool
	// checkpoint is one that the main log has signed.
	checkpoint []byte
}

type model struct {
	mu sync.Mutex
	known
	// doubtful are the appends that failed with an unknown outcome.
	doubtful [][]lethe.Event
	broken   []error
}

func newModel() *model {
	return &model{events: map[string]outcome{}, erasures: map[person]outcome{}, holds: map[string]bool{}}
}

func (m *model) with(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	work()
}

func (m *model) now() (k known) {
	m.with(func() { k = known{maps.Clone(m.events), maps.Clone(m.erasures), maps.Clone(m.holds), m.checkpoint} })
	return k
}

func brokenf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBroken, fmt.Sprintf(format, args...))
}

// note keeps a broken promise for the next check. No fault of the machine damages a store.
func (m *model) note(err error) error {
	if errors.Is(err, lethe.ErrDamaged) || errors.Is(err, lethe.ErrKeyLost) {
		err = brokenf("a false alarm: %v", err)
	}
	if errors.Is(err, ErrBroken) {
		m.with(func() { m.broken = append(m.broken, err) })
	}
	return err
}

// append records the outcome of the one attempt to store new events.
func (m *model) append(events []lethe.Event, attempt func() error) error {
	err := m.appendAgain(events, attempt)
	_, isUnknown := errors.AsType[*lethe.UnknownCommitError](err)
	m.with(func() {
		if isUnknown {
			m.doubtful = append(m.doubtful, events)
		} else if err != nil {
			for _, event := range events {
				m.events[event.ID] = refused
			}
		}
	})
	return err
}

// appendAgain is for events that another attempt may store, so a refusal says nothing.
func (m *model) appendAgain(events []lethe.Event, attempt func() error) error {
	raise := func(to outcome) {
		m.with(func() {
			for _, event := range events {
				m.events[event.ID] = max(m.events[event.ID], to)
			}
		})
	}
	raise(unknown)
	err := attempt()
	if err == nil {
		raise(acknowledged)
	}
	return err
}

// erase is for a person who has been stored, so one who is unknown has been erased.
func (m *model) erase(p person, attempt func() error) error {
	m.with(func() { m.erasures[p] = max(m.erasures[p], unknown) })
	if err := attempt(); err != nil && !errors.Is(err, lethe.ErrUnknownPerson) {
		return err
	}
	m.with(func() { m.erasures[p] = acknowledged })
	return nil
}

// Acknowledged returns the ids of the events that the store has acknowledged, in order.
func (r *Run) Acknowledged() []string {
	events := r.model.now().events
	maps.DeleteFunc(events, func(_ string, o outcome) bool { return o != acknowledged })
	return slices.Sorted(maps.Keys(events))
}
