package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
)

func TestCommands(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		place := lethe.Options{Dir: t.TempDir(), Database: database}
		const ben = "u_2: Ben <ben@example.org>, Intern\n"
		const redacted = "u_1: [redacted] <[redacted]>, [redacted]\n"
		for _, step := range []struct{ line, want string }{
			{"register u_1 Ana ana@example.org", "To ana@example.org: Welcome, Ana!\n"},
			{"register u_2 Ben ben@example.org", "To ben@example.org: Welcome, Ben!\n"},
			{"create billing 2", ""},
			{"join billing u_1 Lead", ""},
			{"join billing u_2 Intern", ""},
			{"roster billing", "u_1: Ana <ana@example.org>, Lead\n" + ben},
			{"forget ana@example.org", ""},
			{"roster billing", redacted + ben},
			// Nobody is welcomed a second time.
			{"lethe rebuild", "Rebuilt users, rosters from 6 events, with no snapshot.\n"},
			{"roster billing", redacted + ben},
			{"register u_3 Ana ana@example.org", "To ana@example.org: Welcome, Ana!\n"},
		} {
			var out strings.Builder
			root := commands(place, &out)
			root.SetArgs(strings.Fields(step.line))
			if err := root.ExecuteContext(t.Context()); err != nil || out.String() != step.want {
				t.Fatalf("teams %s printed %q, %v; want %q", step.line, &out, err, step.want)
			}
		}
	})
}

// race makes eight attempts at once. It counts those that succeed, and wants the
// refusal from the others.
func race(t *testing.T, refusal error, attempt func(user string) error) (succeeded int) {
	t.Helper()
	results := make(chan error, 8)
	for i := range cap(results) {
		go func() { results <- attempt(fmt.Sprint("u_", i)) }()
	}
	for range cap(results) {
		if err := <-results; err == nil {
			succeeded++
		} else if !errors.Is(err, refusal) {
			t.Errorf("got %v, want %v", err, refusal)
		}
	}
	return succeeded
}

func eachService(t *testing.T, run func(*testing.T, *Service)) {
	testdb.Each(t, func(t *testing.T, database string) {
		options := withCode(lethe.Options{Dir: t.TempDir(), Database: database}, io.Discard)
		if err := withService(t.Context(), options, func(s *Service) error { run(t, s); return nil }); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnAddressGoesToOneUser(t *testing.T) {
	eachService(t, func(t *testing.T, s *Service) {
		registered := race(t, errAddressTaken, func(user string) error {
			return s.Register(t.Context(), UserRegistered{ID: user, Name: "Ana", Email: "ana@example.org"})
		})
		if registered != 1 {
			t.Errorf("%d users have the address", registered)
		}
	})
}

func TestATeamIsNeverOverfull(t *testing.T) {
	eachService(t, func(t *testing.T, s *Service) {
		ctx := t.Context()
		if err := s.Create(ctx, TeamCreated{Team: "billing", Seats: 3}); err != nil {
			t.Fatal(err)
		}
		joined := race(t, errTeamFull, func(user string) error {
			if err := s.Register(ctx, UserRegistered{ID: user, Name: "Someone", Email: user + "@example.org"}); err != nil {
				return err
			}
			return s.Join(ctx, MemberJoined{Team: "billing", User: user, Title: "Member"})
		})
		if roster, err := s.Roster(ctx, "billing"); joined != 3 || len(roster) != 3 || err != nil {
			t.Errorf("%d joined, and the roster is %q, %v", joined, roster, err)
		}
	})
}
