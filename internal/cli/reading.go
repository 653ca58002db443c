package cli

import (
	"fmt"
	"iter"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

type events = iter.Seq2[lethe.StoredEvent, error]

// reading keeps account of the events that a command reads.
type reading struct {
	app                     *app
	whole, damaged, keyLost int64
	// cursor is that of the last event, damaged or not.
	cursor string
}

// skipDamaged reports each damaged event and goes on, because one must not
// hide the rest.
func (r *reading) skipDamaged(all events) events {
	return func(yield func(lethe.StoredEvent, error) bool) {
		for event, err := range all {
			if event.Seq != 0 {
				r.cursor = event.Cursor
			}
			switch {
			case err == nil:
				r.whole++
				if event.KeyLost {
					r.keyLost++
				}
			case event.Seq != 0:
				r.damaged++
				r.app.notef("lethe: %v", err)
				continue
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// finish says what was wrong with the events, and fails if any was left out.
func (r *reading) finish() error {
	if r.keyLost > 0 {
		r.app.notef("lethe: a key is lost, so values that nobody erased read %s in %s. Run `lethe doctor`.",
			lethe.Redacted, display.Count(r.keyLost, "event"))
	}
	if r.damaged > 0 {
		return fmt.Errorf("%w: %s could not be read", lethe.ErrDamaged, display.Count(r.damaged, "event"))
	}
	return nil
}
