package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
)

// erasures is how many people each side erases, because one erasure is too short to time.
const (
	erasures  = 5
	fewEvents = 10
)

// Both sides have the same log, of which a few people have nearly all. The time is that of
// Erase, which is the transaction and the steps after it.
func erasureRows() (rows []row) {
	quiet := side{name: "Lethe Erase of a person with 10 events", prepare: fillForErasure, run: erase("quiet")}
	for _, database := range databases {
		rows = append(rows, row{
			name: "erase", work: "Erasing a person who has all those events", events: 100_000,
			lethe:   side{name: "Lethe Erase of a busy person", prepare: fillForErasure, run: erase("busy")},
			targets: []target{times(0.8, quiet.on(database).asPeer("a person with 10 events"))},
		}.on(database))
	}
	return rows
}

func peopleOf(kind string) (people []lethe.Party) {
	for i := range erasures {
		people = append(people, lethe.Party{ID: fmt.Sprint(kind, i), Email: fmt.Sprintf("%s%d@example.org", kind, i)})
	}
	return people
}

// fillForErasure names all of a kind in each of their events.
func fillForErasure(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error {
		for kind, count := range map[string]int{"busy": t.Events, "quiet": fewEvents} {
			for people := peopleOf(kind); count > 0; count -= bulkBatch {
				events := make([]lethe.Event, min(count, bulkBatch))
				for i := range events {
					events[i] = lethe.Event{Action: "document.shared", Actor: &people[0], Targets: people[1:]}
				}
				if _, err := log.Append(ctx, events...); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func erase(kind string) step {
	return func(ctx context.Context, t *trial) error {
		return t.withLog(ctx, func(log *lethe.Log) error {
			people := peopleOf(kind)
			err := t.measure(erasures, func() error {
				for _, person := range people {
					if receipt, err := log.Erase(ctx, lethe.Who{Names: []string{person.Email}}, ""); err != nil {
						return err
					} else if receipt.State != lethe.ReceiptComplete {
						return fmt.Errorf("an erasure is %s: %s", receipt.State, receipt.Waiting)
					}
				}
				return nil
			})
			if _, found := log.Person(ctx, lethe.Who{Names: []string{people[0].Email}}); err == nil && !errors.Is(found, lethe.ErrUnknownPerson) {
				return errors.New("an erased person is still found")
			}
			return err
		})
	}
}
