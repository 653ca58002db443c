package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lethe/lethe/internal/model"
)

// maxHeld is the most statements that wait to be sent.
const maxHeld = 1024

// errNeverBegan marks a connection that failed before its transaction began.
var errNeverBegan = errors.New("the connection was lost")

// pipeline sends a PostgreSQL transaction's statements in as few round trips as
// its queries allow.
type pipeline struct {
	conn *sql.Conn
	held []heldStatement
	// began is set once the server has answered, and reading while rows are read.
	began, reading bool
	// overlap lets a full batch run while the next is queued; running is its outcome.
	overlap bool
	running chan error
}

type heldStatement struct {
	pgx.QueuedQuery
	blame Blame
	// each is set for a query.
	each func(model.Row) error
}

func withNative(conn *sql.Conn, work func(*pgx.Conn) error) error {
	return conn.Raw(func(raw any) error { return work(raw.(*stdlib.Conn).Conn()) })
}

func (p *pipeline) hold(blame Blame, query string, args []any, each func(model.Row) error) {
	p.held = append(p.held, heldStatement{pgx.QueuedQuery{SQL: query, Arguments: args}, blame, each})
}

// take returns what is held, once what is running has ended.
func (p *pipeline) take() (held []heldStatement, err error) {
	if p.running != nil {
		err, p.running = <-p.running, nil
	}
	held, p.held = p.held, make([]heldStatement, 0, max(len(p.held), 32))
	return held, err
}

func (p *pipeline) exec(ctx context.Context, blame Blame, query string, args ...any) error {
	if len(p.held) >= maxHeld && !p.reading {
		held, err := p.take()
		if err == nil && p.overlap {
			running := make(chan error, 1)
			p.running = running
			go func() { running <- p.send(ctx, held) }()
		} else if err == nil {
			err = p.send(ctx, held)
		}
		if err != nil {
			return err
		}
	}
	p.hold(blame, query, args, nil)
	return nil
}

func (p *pipeline) later(_ context.Context, query string, args []any, each func(model.Row) error) error {
	p.hold(nil, query, args, each)
	return nil
}

func (p *pipeline) query(ctx context.Context, blame Blame, query string, args []any, each func(model.Row) error) error {
	if p.reading {
		return blame.of(errors.New("a query was made while the rows of another were being read"))
	}
	p.hold(blame, query, args, each)
	p.reading = true
	defer func() { p.reading = false }()
	return p.flush(ctx)
}

func (p *pipeline) flush(ctx context.Context) error {
	held, err := p.take()
	if err != nil || len(held) == 0 {
		return err
	}
	return p.send(ctx, held)
}

func (p *pipeline) send(ctx context.Context, held []heldStatement) error {
	batch := pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, len(held))}
	for i := range held {
		batch.QueuedQueries[i] = &held[i].QueuedQuery
	}
	failed := 0
	var stopped error
	err := withNative(p.conn, func(conn *pgx.Conn) (err error) {
		results := conn.SendBatch(ctx, &batch)
		defer func() { err = cmp.Or(err, results.Close()) }()
		for ; failed < len(held) && stopped == nil; failed++ {
			if stopped, err = held[failed].read(results); err != nil {
				return err
			}
			p.began = true
		}
		return nil
	})
	if err == nil {
		return stopped
	}
	failure, answered := errors.AsType[*pgconn.PgError](err)
	answered = answered && failure.SeverityUnlocalized == "ERROR"
	if unsent, ok := errors.AsType[pgx.ErrPreprocessingBatch](err); ok && (answered || isUnfit(unsent)) {
		answered, failed = true, slices.IndexFunc(held, func(statement heldStatement) bool { return statement.SQL == unsent.SQL() })
	}
	switch {
	case answered && 0 <= failed && failed < len(held):
		return held[failed].blame.of(err)
	case !answered && !p.began:
		return fmt.Errorf("%w: %w", errNeverBegan, err)
	}
	return err
}

// isUnfit reports arguments that the driver could not encode.
func isUnfit(err pgx.ErrPreprocessingBatch) bool { return strings.Contains(err.Error(), "(build)") }

// read takes the statement's result. stopped is the error of each.
func (s *heldStatement) read(results pgx.BatchResults) (stopped, err error) {
	if s.each == nil {
		_, err := results.Exec()
		return nil, err
	}
	rows, err := results.Query()
	if err != nil {
		return nil, err
	}
	for stopped == nil && rows.Next() {
		stopped = s.each(rows)
	}
	rows.Close()
	return stopped, rows.Err()
}
