package restoring

import (
	"context"
	"errors"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// Lost sequence numbers are given out again, and nobody who had passed them may skip those events.
func TestCursorsGoBackFromLostEvents(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana")
		file := f.backup()
		f.add("ben", "ben", "ben")
		cursor := testkit.Must(f.search(""))(t)[3].Cursor

		var handled []string
		enough := errors.New("enough")
		err := f.log.Subscribe(f.ctx, "mail", "action:user.*", func(_ context.Context, event lethe.StoredEvent) error {
			switch handled = append(handled, event.Actor.Email); {
			case len(handled) == 4:
				s.restore(file)
				f.add("cyd", "dee", "eve")
			case event.Actor.Email == address("eve"):
				return enough
			}
			return nil
		})
		fails(t, err, enough, "")
		testkit.Equal(t, "what the subscriber had", short(handled), "ana ben ben ben cyd dee eve")

		after := func(cursor string) string {
			var emails []string
			for event, err := range f.log.Search(f.ctx, lethe.Query{Text: "action:user.*", OldestFirst: true, Cursor: cursor}) {
				testkit.Check(t, err)
				emails = append(emails, event.Actor.Email)
			}
			return short(emails)
		}
		testkit.Equal(t, "after a lost event", after(cursor), "cyd dee eve")
		testkit.Equal(t, "after one that took its number", after(testkit.Must(f.search(""))(t)[3].Cursor), "eve")
	})
}

func TestASubscriberLeavesNoCursorInARestoredDatabase(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana")
		file := f.backup()
		f.add("ben", "ben", "ben", "cyd")
		enough, next := errors.New("enough"), ""
		fails(t, f.log.Subscribe(f.ctx, "mail", "", func(_ context.Context, event lethe.StoredEvent) error {
			if event.Seq < 5 {
				return nil
			}
			s.restore(file)
			return enough
		}), enough, "")
		f.add("dee", "eve", "fay")
		fails(t, f.log.Subscribe(f.ctx, "mail", "action:user.* -actor:"+address("ana"), func(_ context.Context, event lethe.StoredEvent) error {
			next = event.Actor.Email
			return enough
		}), enough, "")
		testkit.Equal(t, "the next event", next, address("dee"))
	})
}
