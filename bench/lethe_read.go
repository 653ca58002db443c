package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
)

const (
	searches    = 2000
	searchLimit = 50
)

func fill(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error { return appendFile(ctx, log, t.Input, new(progress)) })
}

// fillForPrune sets the period last. That event then ends the newest checkpoint,
// and a prune may take all that comes before it.
func fillForPrune(ctx context.Context, t *trial) error {
	if err := fill(ctx, t); err != nil {
		return err
	}
	return t.withLog(ctx, func(log *lethe.Log) error {
		return log.SetRetention(ctx, lethe.Retention{Keep: 90 * lethe.Day})
	})
}

// measureSearches goes round the busy actors, who have enough events to fill a page.
func (t *trial) measureSearches(newestOf func(actor string) (found int64, err error)) error {
	eventsOf, err := eventsByActor(t.Input)
	if err != nil {
		return err
	}
	return t.measure(searches, func() error {
		for i := range searches {
			actor := actorID(i % busyActors)
			found, err := newestOf(actor)
			if err := errors.Join(err, checkCount("events of one actor", found, min(searchLimit, eventsOf[actor]))); err != nil {
				return err
			}
		}
		return nil
	})
}

func searchActors(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error {
		return t.measureSearches(func(actor string) (found int64, err error) {
			for event, err := range log.Search(ctx, lethe.Query{Text: "actor:" + actor, Limit: searchLimit}) {
				if err != nil {
					return 0, err
				} else if event.Actor != nil && event.Actor.ID == actor {
					found++
				}
			}
			return found, nil
		})
	})
}

func verify(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error {
		return t.measure(t.Events, func() error {
			report, err := log.Verify(ctx, lethe.VerifyOptions{})
			if err != nil {
				return err
			}
			if !report.OK {
				return fmt.Errorf("verification failed: %v", report.Faults)
			}
			return checkCount("verified events", report.Events, t.Events)
		})
	})
}

func prune(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error {
		return t.measure(t.Events, func() error {
			pruned, err := log.Prune(ctx, lethe.PruneOptions{})
			if err != nil {
				return err
			}
			return checkCount("pruned events", pruned.Pruned, t.Events)
		})
	})
}
