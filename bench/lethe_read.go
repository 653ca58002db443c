package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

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

// searchActors goes round the busy actors, who have enough events to fill a page.
func searchActors(ctx context.Context, t *trial) error {
	eventsOf, err := eventsByActor(t.Input)
	if err != nil {
		return err
	}
	return t.withLog(ctx, func(log *lethe.Log) error {
		return t.measure(searches, func() error {
			for i := range searches {
				actor := actorID(i % busyActors)
				if err := searchActor(ctx, log, actor, min(searchLimit, eventsOf[actor])); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func searchActor(ctx context.Context, log *lethe.Log, actor string, want int) error {
	var found int64
	for event, err := range log.Search(ctx, lethe.Query{Text: "actor:" + actor, Limit: searchLimit}) {
		if err != nil {
			return err
		}
		if event.Actor == nil || event.Actor.ID != actor {
			return fmt.Errorf("event %d does not read as an event of %s", event.Seq, actor)
		}
		found++
	}
	return checkCount("events of one actor", found, want)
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

func export(ctx context.Context, t *trial) error {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	out := bufio.NewWriterSize(null, 64<<10)
	return t.withLog(ctx, func(log *lethe.Log) error {
		return t.measure(t.Events, func() error {
			var whole int64
			for event, err := range log.Search(ctx, lethe.Query{OldestFirst: true}) {
				if err != nil {
					return err
				}
				if _, err := out.Write(event.JSON); err != nil {
					return err
				}
				if err := out.WriteByte('\n'); err != nil {
					return err
				}
				if !event.Erased && !event.KeyLost && len(event.JSON) > eventBytes {
					whole++
				}
			}
			return errors.Join(out.Flush(), checkCount("exported events", whole, t.Events))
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
