package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/importer"
)

// importEvents is the most that one request may hold.
const importEvents = 10_000

// fillCall makes the events as it goes, on the clock. The store's own clock follows them,
// so that those without a time grow old like the rest.
func fillCall(j job) call {
	var now atomic.Int64
	tick := func(at time.Time) { now.Store(at.UnixNano()) }
	tick(firstEventAt)
	options := directory.With(lethe.Options{Now: func() time.Time { return time.Unix(0, now.Load()) }})
	return call{
		want: j.events(),
		before: func() error {
			return j.withStore(j.ctx, options, func(store *lethe.Store, _ *lethe.Log) error {
				for number := 1; number < min(j.logs, j.Events); number++ {
					log, err := store.CreateLog(j.ctx, tenant(number))
					if err == nil {
						_, err = log.Append(j.ctx, newPersonsEvent(number))
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
		library: func() (events int64, err error) {
			err = j.withStore(j.ctx, options, func(_ *lethe.Store, log *lethe.Log) error {
				for today := range j.days {
					if err := j.appendDay(j.ctx, log, today, tick); err != nil {
						return err
					}
				}
				info, err := log.Info(j.ctx)
				events = info.Events
				return err
			})
			return events, err
		},
	}
}

// sending is a call that appends a file of so many new events. Each day is for one call.
func (j job) sending(events, day int) call {
	return call{
		before: func() error {
			var text []byte
			more := j.history
			more.daily = events
			err := more.eachOf(day, func(event []byte, _ time.Time) error {
				text = append(append(text, event...), '\n')
				return nil
			})
			return cmp.Or(err, os.WriteFile(j.input(), text, 0o600))
		},
		command: []string{"import", j.input()}, request: "POST /events", count: field("appended"), want: events,
	}
}

func appendCall(j job) call {
	c := j.sending(1, j.days+j.number)
	c.library = func() (int64, error) {
		text, readErr := os.ReadFile(j.input())
		draft, err := lethe.ParseEvent(text)
		if err := cmp.Or(readErr, err); err != nil {
			return 0, err
		}
		appended, err := j.log.AppendDrafts(j.ctx, draft)
		return int64(appended.Appended), err
	}
	return c
}

// importCall adds the same amount to a store of any size, on days after those of [appendCall].
func importCall(j job) call {
	c := j.sending(min(j.events(), importEvents/j.fewer), 100+j.number)
	c.library = func() (int64, error) {
		imported, err := importer.Import(j.ctx, j.log, []string{j.input()}, importer.Options{})
		return imported.Appended, err
	}
	return c
}

// pruneCall takes one more day.
func pruneCall(j job) call {
	return call{
		before: func() error { return j.open(func(log *lethe.Log) error { return keepFrom(j.ctx, log, j.number+1) }) },
		library: func() (int64, error) {
			pruned, err := j.log.Prune(j.ctx, lethe.PruneOptions{})
			return pruned.Pruned, err
		},
		command: []string{"prune"}, request: "POST /prune", count: field("pruned"), want: j.daily,
	}
}

func (j job) checkPruned() error {
	return j.open(func(log *lethe.Log) error {
		info, err := log.Info(j.ctx)
		if err == nil && info.Pruned == 0 {
			return errors.New("the archive has no events: choose the feature prune as well")
		}
		return err
	})
}

func eraseCall(j job) call {
	person := rareActor(1 + j.number)
	return call{
		library: func() (int64, error) {
			receipt, err := j.log.Erase(j.ctx, lethe.Who{Names: []string{person}}, "")
			if err != nil || receipt.State != lethe.ReceiptComplete {
				return 0, err
			}
			return 1, nil
		},
		before: j.naming(person), command: []string{"erase", "--yes", person}, request: "POST /erasures",
		count: mentions(`"complete"`), want: 1,
	}
}

// rebuildDirectoryCall rebuilds the only projections that the command and the server have. They take
// few of the events, which an index finds.
func rebuildDirectoryCall(j job) call {
	return call{
		before: func() error {
			return j.open(func(log *lethe.Log) error {
				_, err := directory.Of(log).CreateUser(j.ctx, directory.Profile{Email: userName(j.number)})
				return err
			})
		},
		library: func() (int64, error) {
			rebuilt, err := j.log.Rebuild(j.ctx, lethe.RebuildOptions{})
			return rebuilt.Events, err
		},
		command: []string{"rebuild"}, request: "POST /rebuild", count: field("events"), want: j.events(), orMore: true,
	}
}

// targetCounts upserts a row for each event of the history.
var targetCounts = []lethe.Projection{{
	Name: "targets", Log: logName, Schema: `CREATE TABLE targets (id TEXT PRIMARY KEY, events BIGINT NOT NULL)`,
	Handlers: []lethe.Handler{{Action: "*", Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		if event.Source != "bench" {
			return nil
		}
		return tables.Exec(`INSERT INTO targets VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET events = targets.events + 1`, event.Targets[0].ID)
	}}},
}}

// rebuildCall replays the archive and the database into an application's projection, which the
// command and the server do not have. Installing it replays them once before, off the clock.
func rebuildCall(j job) call {
	options := directory.With(lethe.Options{Projections: targetCounts})
	return call{
		before: func() error {
			return j.withStore(j.ctx, options, func(store *lethe.Store, _ *lethe.Log) error {
				_, err := store.DB().ExecContext(j.ctx, `DELETE FROM targets`) // so that only a rebuild can pass the count
				return err
			})
		},
		library: func() (events int64, err error) {
			err = j.withStore(j.ctx, options, func(store *lethe.Store, log *lethe.Log) error {
				if _, err := log.Rebuild(j.ctx, lethe.RebuildOptions{Projections: []string{"targets"}}); err != nil {
					return err
				}
				return store.DB().QueryRowContext(j.ctx, `SELECT coalesce(sum(events), 0) FROM targets`).Scan(&events)
			})
			return events, err
		},
		want: j.events(), orMore: true,
	}
}

const sweepRules = `database: %q
classes: {security: 30d}
tables:
  sessions: {class: security, ends_at: [expires_at], unit: seconds}
  visits: {exempt: "never swept"}
`

// sweepCall deletes as many of an application's rows as the size.
func sweepCall(j job) call {
	rules := fmt.Appendf(nil, sweepRules, cmp.Or(j.Database, "sqlite:"+j.applicationFile()))
	return call{
		before: func() error {
			return errors.Join(sessions{}.fill(j.ctx, j.trial), os.WriteFile(j.scratch("sweep.yaml"), rules, 0o600))
		},
		library: func() (deleted int64, err error) {
			err = withApplication(j.trial, func(db *sql.DB) (err error) {
				deleted, err = sessions{}.sweep(j.ctx, db)
				return err
			})
			return deleted, err
		},
		command: []string{"sweep", "--yes", "--rules", j.scratch("sweep.yaml")}, count: field("deleted"), want: j.Events,
	}
}
