package lethe

import (
	"context"
	"database/sql"

	"github.com/lethe/lethe/internal/model"
)

// Projections and listeners.
type (
	// Projection is SQL tables derived from events, applied with the append.
	Projection = model.Projection
	// Transaction is what a projection's Teardown is given: a [*Tx].
	Transaction = model.Transaction
	// PersonalColumns declares columns of one table that belong to one person.
	PersonalColumns = model.PersonalColumns
	// Handler applies some events to a projection's tables. [On] makes a typed one.
	Handler = model.Handler
	// Tables runs a handler's SQL.
	Tables = model.Tables
	// Row is one row of a handler's query.
	Row = model.Row
	// Listener has side effects, after the commit. [Listen] makes a typed one.
	Listener = model.Listener
	// RebuildOptions adjust a rebuild.
	RebuildOptions = model.RebuildOptions
	// Rebuilt is the outcome of a rebuild.
	Rebuilt = model.Rebuilt
	// Table describes one table of the database.
	Table = model.Table
	// TableClass says what a table is to the history.
	TableClass = model.TableClass
)

// The classes of table.
const (
	ClassEvents      = model.ClassEvents      // the history itself
	ClassDerived     = model.ClassDerived     // can be worked out from the history
	ClassOperational = model.ClassOperational // cannot, for the table's Reason
)

// On returns the handler of one type of event.
func On[T any](eventType *Type[T], apply func(tables Tables, event Typed[T]) error) Handler {
	return Handler{Action: eventType.Action(), Apply: func(tables Tables, event StoredEvent) error {
		decoded, err := eventType.Decode(event)
		if err != nil {
			return err
		}
		return apply(tables, decoded)
	}}
}

// Listen returns the listener of one type of event. It is not called for an event
// that the type cannot decode.
func Listen[T any](eventType *Type[T], notify func(ctx context.Context, event Typed[T])) Listener {
	return Listener{Action: eventType.Action(), Notify: func(ctx context.Context, event StoredEvent) {
		if decoded, err := eventType.Decode(event); err == nil {
			notify(ctx, decoded)
		}
	}}
}

type storeKey struct{}

// StoreOf returns, to a listener, the store that has called it. It is nil for any other context.
func StoreOf(ctx context.Context) *Store {
	store, _ := ctx.Value(storeKey{}).(*Store)
	return store
}

func (s *Store) bind(listener Listener) Listener {
	if notify := listener.Notify; notify != nil {
		listener.Notify = func(ctx context.Context, event StoredEvent) { notify(context.WithValue(ctx, storeKey{}, s), event) }
	}
	return listener
}

// DB returns connections to the store's database, for reading projections and for
// the application's own tables. They close with the Store.
func (s *Store) DB() *sql.DB { return s.engine.DB() }

// Tables describes every table of the database, by name.
func (s *Store) Tables(ctx context.Context) ([]Table, error) { return s.engine.Tables(ctx) }

// DropProjection drops the tables and the declaration of a projection that the
// application no longer has. Until then, its logs are not pruned.
func (s *Store) DropProjection(ctx context.Context, name string) error {
	return s.engine.DropProjection(ctx, name)
}

// CatchUp applies the events that were appended without this Store's projections:
// by another program, such as the lethe command, or through [Log.AppendTx]. Appends
// do so too, and so does the Store every minute. A projection that fails stays at
// its cursor, and the error is a [*ProjectionError].
func (l *Log) CatchUp(ctx context.Context) error { return l.engine.CatchUp(ctx) }

// AwaitProjection makes a projection's tables safe to read: it catches the projection up if it is behind,
// and otherwise takes no lock. Like any read, it fails with [ErrBehindArchive] after a restore.
func (l *Log) AwaitProjection(ctx context.Context, projection string) error {
	return l.engine.AwaitProjection(ctx, projection)
}
