package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockTimeout is how long a writer waits for another process.
	lockTimeout = 60 * time.Second
	lockPoll    = 500 * time.Microsecond
	// gateInterval is how long a writer may go on without passing the gate again.
	gateInterval = 2 * time.Millisecond
	// largeCommit is a number of rows.
	largeCommit = 1024
)

// sqliteWriter is the process's one writing connection.
type sqliteWriter struct {
	dialect *sqliteDialect
	// turn is held by whoever uses the fields below.
	turn chan struct{}
	// A process that wants the write lock holds the gate while it waits, so that a
	// busy writer cannot take the lock again first. SQLite's own waiting starves.
	gate, write *flock.Flock
	passedGate  time.Time

	conn       *sql.Conn
	statements *prepared
	inserts    map[insertShape]driver.Stmt
	// inserted counts the rows of the transaction under way.
	inserted int
	// moving is held while the write-ahead log is moved in the background.
	moving sync.Mutex
}

func newSQLiteWriter(d *sqliteDialect) *sqliteWriter {
	return &sqliteWriter{dialect: d, turn: make(chan struct{}, 1), gate: d.lockFile("gate"), write: d.lockFile("write")}
}

func (d *sqliteDialect) lockFile(name string) *flock.Flock {
	return flock.New(d.path + "-" + name + ".lock")
}

func (d *sqliteDialect) lock(ctx context.Context, name string, wait bool) (func(), error) {
	// There can be a few for each log, so they have a folder of their own.
	folder := d.path + "-locks"
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(folder, name))
	return func() { _ = file.Unlock() }, takeLock(ctx, file, wait)
}

func takeLock(ctx context.Context, file *flock.Flock, wait bool) error {
	if taken, err := file.TryLock(); taken || err != nil {
		return err
	}
	if !wait {
		return ErrLocked
	}
	limited, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	_, err := file.TryLockContext(limited, lockPoll)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("another process has held %s for %s", file.Path(), lockTimeout)
	}
	return err
}

// enter waits for this process's turn among writers, and connects.
func (w *sqliteWriter) enter(ctx context.Context) (leave func(), err error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	leave = func() {
		_ = w.write.Unlock()
		<-w.turn
	}
	if err = w.connect(ctx); err == nil {
		err = w.takeWriteLock(ctx)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

func (w *sqliteWriter) takeWriteLock(ctx context.Context) error {
	if time.Since(w.passedGate) < gateInterval && takeLock(ctx, w.write, false) == nil {
		return nil
	}
	if err := takeLock(ctx, w.gate, true); err != nil {
		return err
	}
	err := errors.Join(takeLock(ctx, w.write, true), w.gate.Unlock())
	w.passedGate = time.Now()
	return err
}

func (w *sqliteWriter) connect(ctx context.Context) error {
	if w.conn != nil {
		return nil
	}
	conn, err := w.dialect.db.Conn(ctx)
	if err != nil {
		return err
	}
	w.conn, w.statements, w.inserts = conn, newPrepared(conn), map[insertShape]driver.Stmt{}
	_, err = conn.ExecContext(ctx, "PRAGMA cache_size = -16384")
	return err
}

func (w *sqliteWriter) disconnect() {
	if w.conn == nil {
		return
	}
	for _, statement := range w.inserts {
		_ = statement.Close()
	}
	w.statements.close()
	releaseConn(w.conn, false)
	w.conn = nil
}

func (w *sqliteWriter) close() {
	w.turn <- struct{}{}
	w.moving.Lock()
	defer w.moving.Unlock()
	w.disconnect()
	<-w.turn
}

func (d *sqliteDialect) begin(ctx context.Context) (*Tx, func(bool), error) {
	w := d.writer
	leave, err := w.enter(ctx)
	if err != nil {
		return nil, nil, err
	}
	if _, err := w.statements.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		leave()
		return nil, nil, err
	}
	return &Tx{Queries{d, direct{w.statements}}, w.conn}, func(ended bool) {
		if !ended {
			w.disconnect()
		}
		w.moveIfLarge()
		leave()
	}, nil
}

// moveIfLarge moves a large commit from the write-ahead log to the database while the
// next is being written. SQLite's own checkpoint, which holds up the writer, then
// finds little left to do. A failure here only leaves it more.
func (w *sqliteWriter) moveIfLarge() {
	large := w.inserted >= largeCommit
	if w.inserted = 0; large && w.moving.TryLock() {
		go func() {
			defer w.moving.Unlock()
			_, _ = w.dialect.db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
		}()
	}
}

type insertShape struct {
	table, onConflict string
	rows              int
}

func (w *sqliteWriter) insertStatement(conn driver.Conn, into table, rows int) (driver.StmtExecContext, error) {
	shape := insertShape{into.name, into.onConflict, rows}
	statement := w.inserts[shape]
	if statement == nil {
		// OR FAIL can spare the statement a journal. A failure ends the transaction anyway.
		row := "(?" + strings.Repeat(", ?", len(into.columns)-1) + ")"
		query := fmt.Sprintf("INSERT OR FAIL INTO %s (%s) VALUES %s", into.name, strings.Join(into.columns, ", "), row+strings.Repeat(", "+row, rows-1))
		if into.onConflict != "" {
			query += " ON CONFLICT " + into.onConflict
		}
		var err error
		if statement, err = conn.Prepare(query); err != nil {
			return nil, err
		}
		w.inserts[shape] = statement
	}
	return statement.(driver.StmtExecContext), nil
}
