package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
)

const (
	manySegments = 200
	steadyDays   = 30
	keptDays     = 3
)

func pruneRows() []row {
	onlyTheirs := target{judge: func(lethe, _ measurement) verdict {
		return verdict{
			goal: fmt.Sprintf("read only the %d that hold them", rareEvents), score: rareEvents / lethe.SegmentsRead,
			finding: fmt.Sprintf("the records of %g segments, and the indexes of %g", lethe.SegmentsRead, lethe.IndexesRead),
		}
	}}
	return onBoth(
		row{name: "segments", work: "One person's events in 200 segments", events: 100_000, targets: []target{onlyTheirs},
			lethe: side{name: "Lethe Search of the archive", prepare: fillSegments, run: searchSegments}},
		row{name: "prune-wait", work: "An append during a prune", events: 200_000, targets: []target{waitsUnder(250)},
			lethe: side{name: "Lethe Prune beside a writer", prepare: fillForPrune, run: pruneBesideWriter}},
		row{name: "steady", work: "The database under steady writes and pruning", events: 600_000,
			targets: []target{under(10, "percent of growth in the last third", func(m measurement) float64 { return m.GrowthPercent })},
			lethe:   side{name: "Lethe Bulk and Prune in turn", run: writeSteadily}},
	)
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

func (t *trial) measurePrune(ctx context.Context, log *lethe.Log) error {
	return t.measure(t.Events, func() error {
		pruned, err := log.Prune(ctx, lethe.PruneOptions{})
		return errors.Join(err, checkCount("pruned events", pruned.Pruned, t.Events))
	})
}

func prune(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error { return t.measurePrune(ctx, log) })
}

func pruneBesideWriter(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) error {
		return t.besideWriter(time.Millisecond, func(number int) error {
			_, err := log.Append(ctx, newPersonsEvent(number%busyActors))
			return err
		}, func() error { return t.measurePrune(ctx, log) })
	})
}

// passDay appends a day's events, and prunes all but the last kept days.
func (h history) passDay(ctx context.Context, log *lethe.Log, today, kept int) (lethe.Pruned, error) {
	if err := errors.Join(h.appendDay(ctx, log, today, func(time.Time) {}), keepFrom(ctx, log, today+1-kept)); err != nil {
		return lethe.Pruned{}, err
	}
	pruned, err := log.Prune(ctx, lethe.PruneOptions{})
	if today >= kept {
		err = errors.Join(err, checkAtLeast("pruned events", pruned.Pruned, h.daily))
	}
	return pruned, err
}

func fillSegments(ctx context.Context, t *trial) error {
	h := historyOf(allShapes()[0], t.Events, manySegments)
	return t.withLog(ctx, func(log *lethe.Log) error {
		var segments int64
		for today := range h.days {
			pruned, err := h.passDay(ctx, log, today, 0)
			if segments += int64(pruned.Segments); err != nil {
				return err
			}
		}
		return checkAtLeast("segments", segments, manySegments)
	})
}

// watchedArchive notes the files that are opened.
type watchedArchive struct {
	archive.Archive
	opened sync.Map
}

func (a *watchedArchive) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	a.opened.Store(name, true)
	return a.Archive.Get(ctx, name)
}

func (a *watchedArchive) count(pattern string) (files float64) {
	for name := range a.opened.Range {
		if matches, _ := path.Match(pattern, path.Base(name.(string))); matches {
			files++
		}
	}
	return files
}

// searchSegments is the first search of a process, so no cache hides a read.
func searchSegments(ctx context.Context, t *trial) error {
	files := &watchedArchive{Archive: archive.Dir(filepath.Join(t.Dir, "archive"))}
	return t.withStore(ctx, lethe.Options{Archive: files}, func(_ *lethe.Store, log *lethe.Log) error {
		err := t.measure(1, func() error {
			found, err := countEvents(log.Search(ctx, lethe.Query{Text: "person:" + rareActor(0)}))
			return errors.Join(err, checkCount("events of the person", found, rareEvents))
		})
		t.result.SegmentsRead, t.result.IndexesRead = files.count("*.ndjson.zst"), files.count("*.index")
		return errors.Join(err, checkAtLeast("segments read", int64(t.result.SegmentsRead), rareEvents))
	})
}

// writeSteadily compares the database's largest size in the last third of the days with
// that in the middle third. A day takes about a second, which is too short for PostgreSQL's
// autovacuum, so a plain VACUUM stands in for it.
func writeSteadily(ctx context.Context, t *trial) error {
	h := historyOf(allShapes()[0], t.Events, steadyDays)
	sizes := make([]int64, h.days)
	return t.withStore(ctx, lethe.Options{}, func(store *lethe.Store, log *lethe.Log) error {
		return t.measure(h.events(), func() (err error) {
			for today := 0; today < h.days && err == nil; today++ {
				if _, err = h.passDay(ctx, log, today, keptDays); err == nil && t.Database != "" {
					_, err = store.DB().ExecContext(ctx, "VACUUM")
				}
				if err == nil {
					sizes[today], err = storeSize(ctx, *t, "lethe.db*")
				}
			}
			middle, last := slices.Max(sizes[h.days/3:2*h.days/3]), slices.Max(sizes[2*h.days/3:])
			t.result.GrowthPercent = max(0, 100*float64(last-middle)/float64(middle))
			return err
		})
	})
}
