package main

import (
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

// The guards find the types, tables and columns themselves.

func TestTaggedFieldsAreSealed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) { lethetest.CheckTypes(t, lethetest.Database(database)) })
}

func TestAllStateComesFromEvents(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		lethetest.CheckTables(t, lethetest.New(t, lethetest.Database(database), lethetest.Projections(users, rosters)).Store)
	})
}

func TestAReplayGivesTheSameRows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		lethetest.CheckReplay(t, func(f *lethetest.Fixture) {
			s := &Service{f.Log, f.Store.DB()}
			for _, err := range []error{
				s.Register(t.Context(), UserRegistered{ID: "u_1", Name: "Ana Müller", Email: "ana@example.org"}),
				s.Create(t.Context(), TeamCreated{Team: "billing", Seats: 2}),
				s.Join(t.Context(), MemberJoined{Team: "billing", User: "u_1", Title: "Head of payments"}),
			} {
				if err != nil {
					t.Fatal(err)
				}
			}
		},
			lethetest.Database(database), lethetest.Projections(users, rosters),
			// A member must be a user, which a value filled by reflection is not.
			lethetest.Sample(memberJoined, MemberJoined{Team: "support", User: "u_1", Title: "Night shift lead"}),
		)
	})
}
