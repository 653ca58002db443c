package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/lethe/lethe/sweep"
)

// Each row works on a table of sessions, of which one more in ten is still live.
func sweepRows() (rows []row) {
	for _, database := range databases {
		beside := func(name, work string, table sessions) row {
			atOnce := side{name: "One DELETE for " + name, prepare: table.fill, run: table.timed(table.deleteAtOnce)}
			return row{
				name: name, work: work, events: 100_000, targets: []target{times(0.5, atOnce.on(database).asPeer("one DELETE"))},
				lethe: side{name: "Lethe " + name, prepare: table.fill, run: table.timed(table.sweep)},
			}.on(database)
		}
		rows = append(rows, beside("sweep", "Sweep, in rows a second", sessions{}), beside("sweep-text", "Sweep of times that are text", sessions{text: true}))
	}
	return append(rows, onBoth(row{
		name: "sweep-wait", work: "Another writer's longest wait during a sweep", events: 100_000, targets: []target{waitsUnder(100)},
		lethe: side{name: "Lethe sweep beside a writer", prepare: sessions{}.fill, run: sessions{}.writeMeanwhile},
	})...)
}

// sessions is a table whose times are seconds, or else text.
type sessions struct{ text bool }

func (t *trial) applicationFile() string { return filepath.Join(t.Dir, "app.db") }

func withApplication(t *trial, work func(*sql.DB) error) error {
	driver, source := "pgx", t.Database
	if source == "" {
		driver, source = "sqlite", "file:"+t.applicationFile()+
			"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

func (s sessions) literal(at time.Time) string {
	if s.text {
		return at.UTC().Format("'2006-01-02 15:04:05.000000'")
	}
	return strconv.FormatInt(at.Unix(), 10)
}

func (s sessions) fill(ctx context.Context, t *trial) error {
	kind := "bigint"
	if s.text {
		kind = "text"
	}
	return withApplication(t, func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, fmt.Sprintf(`
			DROP TABLE IF EXISTS sessions;
			CREATE TABLE sessions (id integer PRIMARY KEY, account integer, agent text, expires_at %s);
			CREATE INDEX sessions_expiry ON sessions (expires_at);
			CREATE TABLE IF NOT EXISTS visits (n integer);
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO sessions SELECT i, i %% 1000, 'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0',
			  CASE WHEN i <= %d THEN %s ELSE %s END FROM n;
			ANALYZE sessions`, kind, t.Events+t.Events/10, t.Events, s.literal(time.Now().AddDate(0, 0, -40)), s.literal(time.Now())))
		return err
	})
}

func (s sessions) sweep(ctx context.Context, db *sql.DB) (int64, error) {
	registry, err := sweep.New(sweep.Options{})
	if err != nil {
		return 0, err
	}
	rule := sweep.Rule{Table: "sessions", Class: "security", EndsAt: []string{"expires_at"}}
	if !s.text {
		rule.Unit = sweep.Seconds
	}
	if err := registry.Register((&sweep.Database{DB: db}).Participant(rule), 30*sweep.Day); err != nil {
		return 0, err
	}
	report, err := registry.Run(ctx, sweep.RunOptions{})
	return report.Deleted, err
}

func (s sessions) deleteAtOnce(ctx context.Context, db *sql.DB) (int64, error) {
	result, err := db.ExecContext(ctx, "DELETE FROM sessions WHERE expires_at < "+s.literal(time.Now().Add(-30*sweep.Day)))
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (sessions) timed(remove func(context.Context, *sql.DB) (int64, error)) step {
	return func(ctx context.Context, t *trial) error {
		return withApplication(t, func(db *sql.DB) error {
			return errors.Join(db.PingContext(ctx), t.measure(t.Events, func() error {
				deleted, err := remove(ctx, db)
				return errors.Join(err, checkCount("deleted rows", deleted, t.Events))
			}))
		})
	}
}

// writeMeanwhile commits a row every few milliseconds, with connections of its own.
func (s sessions) writeMeanwhile(ctx context.Context, t *trial) error {
	return withApplication(t, func(db *sql.DB) error {
		if err := db.PingContext(ctx); err != nil {
			return err
		}
		return t.besideWriter(5*time.Millisecond, func(int) error {
			_, err := db.ExecContext(ctx, "INSERT INTO visits VALUES (1)")
			return err
		}, func() error { return s.timed(s.sweep)(ctx, t) })
	})
}
