package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
)

func TestOnlyACommitLeavesAnEvent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		ctx, dir := t.Context(), t.TempDir()
		check(t, run(ctx, database, dir, "ana@example.org", 500))
		// The shop's own constraint fails after AppendTx, and rolls the transaction back.
		if err := run(ctx, database, dir, "ben@example.org", 5000); err == nil || !strings.Contains(err.Error(), "constraint") {
			t.Fatalf("a limit of 5000 gave %v", err)
		}

		store, err := lethe.Open(ctx, lethe.Options{Database: database, Dir: dir})
		check(t, err)
		defer func() { check(t, store.Close()) }()
		audit, err := store.Log(ctx, "default")
		check(t, err)
		var trail []string
		for event, err := range audit.Search(ctx, lethe.Query{}) {
			check(t, err)
			trail = append(trail, event.Actor.Email+" "+string(event.Data))
		}
		var limit int
		check(t, store.DB().QueryRowContext(ctx, `SELECT credit_limit FROM accounts`).Scan(&limit))
		if want := []string{`ana@example.org {"limit":500}`}; limit != 500 || !slices.Equal(trail, want) {
			t.Errorf("the limit is %d and the trail %q, want 500 and %q", limit, trail, want)
		}
		if _, err := audit.Person(ctx, lethe.Who{Names: []string{"ben@example.org"}}); !errors.Is(err, lethe.ErrUnknownPerson) {
			t.Errorf("looking for the clerk who was rolled back gave %v", err)
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
