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
	conn   *sql.Conn
	batch  pgx.Batch
	blames []Blame
	// began is set once the server has answered, and reading while rows are read.
	began, reading bool
	// overlap lets a full batch run while the next is queued; running is its outcome.
	overlap bool
	running chan error
}

func withNative(conn *sql.Conn, work func(*pgx.Conn) error) error {
	return conn.Raw(func(raw any) error { return work(raw.(*stdlib.Conn).Conn()) })
}

func (p *pipeline) queue(blame Blame, query string, args ...any) {
	p.batch.Queue(query, args...)
	p.blames = append(p.blames, blame)
}

// take returns what is queued, once what is running has ended.
func (p *pipeline) take() (batch pgx.Batch, blames []Blame, err error) {
	if p.running != nil {
		err, p.running = <-p.running, nil
	}
	batch, blames, p.batch, p.blames = p.batch, p.blames, pgx.Batch{}, nil
	return batch, blames, err
}

func (p *pipeline) exec(ctx context.Context, blame Blame, query string, args ...any) error {
	if len(p.blames) >= maxHeld && !p.reading {
		batch, blames, err := p.take()
		if err != nil {
			return err
		}
		running := make(chan error, 1)
		p.running = running
		go func() { running <- p.send(ctx, batch, blames, nil) }()
		if !p.overlap {
			if err := p.flush(ctx); err != nil {
				return err
			}
		}
	}
	p.queue(blame, query, args...)
	return nil
}

func (p *pipeline) query(ctx context.Context, blame Blame, query string, args []any, each func(model.Row) error) error {
	if p.reading {
		return blame.of(errors.New("a query was made while the rows of another were being read"))
	}
	p.queue(blame, query, args...)
	batch, blames, err := p.take()
	if err != nil {
		return err
	}
	p.reading = true
	defer func() { p.reading = false }()
	return p.send(ctx, batch, blames, each)
}

func (p *pipeline) flush(ctx context.Context) error {
	batch, blames, err := p.take()
	if err != nil || len(blames) == 0 {
		return err
	}
	return p.send(ctx, batch, blames, nil)
}

// send gives each, if there is one, the rows of the last statement.
func (p *pipeline) send(ctx context.Context, batch pgx.Batch, blames []Blame, each func(model.Row) error) error {
	failed := 0
	var stopped error
	err := withNative(p.conn, func(conn *pgx.Conn) (err error) {
		results := conn.SendBatch(ctx, &batch)
		defer func() { err = cmp.Or(err, results.Close()) }()
		for ; failed < len(blames) && (each == nil || failed < len(blames)-1); failed++ {
			if _, err := results.Exec(); err != nil {
				return err
			}
			p.began = true
		}
		if each == nil {
			return nil
		}
		rows, err := results.Query()
		if err != nil {
			return err
		}
		for stopped == nil && rows.Next() {
			stopped = each(rows)
		}
		rows.Close()
		return rows.Err()
	})
	if err == nil {
		return stopped
	}
	failure, answered := errors.AsType[*pgconn.PgError](err)
	answered = answered && failure.SeverityUnlocalized == "ERROR"
	if unsent, ok := errors.AsType[pgx.ErrPreprocessingBatch](err); ok && (answered || strings.Contains(err.Error(), "(build)")) {
		answered, failed = true, blameForUnsent(batch.QueuedQueries, unsent.SQL())
	}
	switch {
	case answered && 0 <= failed && failed < len(blames):
		return blames[failed].of(err)
	case !answered && !p.began:
		return fmt.Errorf("%w: %w", errNeverBegan, err)
	}
	return err
}

func blameForUnsent(queued []*pgx.QueuedQuery, query string) int {
	return slices.IndexFunc(queued, func(statement *pgx.QueuedQuery) bool { return statement.SQL == query })
}
