package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/lethe/lethe"
)

const (
	searches    = 2000
	searchLimit = 50
)

func fill(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error { return appendFile(ctx, log, t.Input) })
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
			events, err := verifiedEvents(ctx, log)
			return errors.Join(err, checkCount("verified events", events, t.Events))
		})
	})
}

func verifiedEvents(ctx context.Context, log *lethe.Log) (int64, error) {
	report, err := log.Verify(ctx, lethe.VerifyOptions{})
	if err == nil && !report.OK {
		err = fmt.Errorf("verification failed: %v", report.Faults)
	}
	return report.Events, err
}

// countEvents counts those that can be read in full.
func countEvents(events iter.Seq2[lethe.StoredEvent, error]) (whole int64, _ error) {
	for event, err := range events {
		if err != nil {
			return 0, err
		} else if !event.Erased && !event.KeyLost && len(event.JSON) > 0 {
			whole++
		}
	}
	return whole, nil
}
