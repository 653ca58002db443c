package directory

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/appdb"
)

// reader reads one log's rows. In its queries, $1 is the log.
type reader struct {
	log string
	// store is for vouchers. A teardown has none.
	store *lethe.Store
	db    interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// read never gives tables that lack a deletion, as after a restore, or after an erasure by a
// program without the directory.
func (d *Directory) read(ctx context.Context) (reader, error) {
	return reader{d.log.Name(), d.log.Store(), d.log.Store().DB()}, d.log.AwaitProjection(ctx, projectionName)
}

// collect returns the rows of a query.
func (r reader) collect[T any](ctx context.Context, scan func(lethe.Row) (T, error), query string, args ...any) ([]T, error) {
	found, err := appdb.Collect(ctx, r.db, query, append([]any{r.log}, args...), func(rows *sql.Rows) (T, error) { return scan(rows) })
	if err != nil {
		return nil, fmt.Errorf("reading the directory: %w", err)
	}
	return found, nil
}

// first returns the first row of a query, or else a zero value with missing, which may be nil.
func (r reader) first[T any](ctx context.Context, missing error, scan func(lethe.Row) (T, error), query string, args ...any) (value T, err error) {
	found, err := r.collect(ctx, scan, query, args...)
	if err != nil {
		return value, err
	} else if len(found) == 0 {
		return value, missing
	}
	return found[0], nil
}

func column[T any](row lethe.Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// micros scans a time as the tables hold it, with 0 for none.
type micros time.Time

func (m *micros) Scan(value any) error {
	var count sql.NullInt64
	err := count.Scan(value)
	if count.Int64 != 0 {
		*m = micros(time.UnixMicro(count.Int64).UTC())
	}
	return err
}

// writer changes one log's directory, under the log's lock.
type writer struct {
	reader
	tx *lethe.Tx
}

func writerOf(store *lethe.Store, tx *lethe.Tx) writer {
	return writer{reader{tx.Log(), store, tx}, tx}
}

// update returns what work does, once that is committed.
func (d *Directory) update[T any](ctx context.Context, work func(context.Context, writer) (T, error)) (result T, err error) {
	err = d.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
		result, err = work(ctx, writerOf(d.log.Store(), tx))
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

func (d *Directory) change(ctx context.Context, work func(context.Context, writer) error) error {
	return d.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error { return work(ctx, writerOf(d.log.Store(), tx)) })
}

func (w writer) append(ctx context.Context, events ...lethe.Event) error {
	_, err := w.appendAt(ctx, events...)
	return err
}

// appendAt returns the sequence number of the last event.
func (w writer) appendAt(ctx context.Context, events ...lethe.Event) (seq int64, err error) {
	for i := range events {
		events[i].Source, events[i].Actor = source, lethe.CallerOf(ctx)
	}
	for batch := range slices.Chunk(events, lethe.MaxBatchEvents) {
		if err := w.tx.ActivateProjection(ctx, projectionName); err != nil {
			return 0, err
		}
		appended, err := w.tx.Append(ctx, batch...)
		if seq = appended.LastSeq; err != nil {
			return 0, err
		}
	}
	return seq, nil
}

// answer makes an id the answer of a [lethe.Log.Once], which is stored in the clear.
func (w writer) answer(ctx context.Context, id string) error {
	return w.tx.SetAnswer(ctx, json.RawMessage(`"`+id+`"`))
}
