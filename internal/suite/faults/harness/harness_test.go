package harness

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/lethe/lethe"
)

// liar is a client that does something other than it says.
type liar struct {
	*Replica
	append func(ctx context.Context, r *Replica, events []lethe.Event) error
}

func (l liar) Erase(context.Context, string) error { return nil }

func (l liar) Append(ctx context.Context, _ string, events ...lethe.Event) error {
	return l.append(ctx, l.Replica, events)
}

func honest(ctx context.Context, r *Replica, events []lethe.Event) error {
	return r.Append(ctx, MainLog, events...)
}

func TestTheCheckFindsEachKindOfBrokenPromise(t *testing.T) {
	for want, appendAs := range map[string]func(context.Context, *Replica, []lethe.Event) error{
		"who was erased": honest,
		"is lost":        func(context.Context, *Replica, []lethe.Event) error { return nil },
		"was refused": func(ctx context.Context, r *Replica, events []lethe.Event) error {
			return errors.Join(honest(ctx, r, events), errGivenUp)
		},
		"stored twice": func(ctx context.Context, r *Replica, events []lethe.Event) error {
			again := events[0]
			again.Data = []byte(`{"again":true}`)
			return honest(ctx, r, append(events, again))
		},
		`as "[redacted]"`: func(ctx context.Context, r *Replica, events []lethe.Event) error {
			return errors.Join(honest(ctx, r, events), r.Erase(ctx, events[0].Actor.ID))
		},
	} {
		t.Run(want, func(t *testing.T) {
			run, op := New(t, Config{}), Append
			if want == "who was erased" {
				op = Erase
			}
			_ = run.Do(t.Context(), liar{run.MustOpen(), appendAs}, op)
			if err := run.Check(t.Context()); !errors.Is(err, ErrBroken) || !strings.Contains(err.Error(), want) {
				t.Errorf("the check gives %v", err)
			}
		})
	}
}
