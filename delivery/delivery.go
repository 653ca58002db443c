// Package delivery hands a secret over through a private directory, so that no retry
// ever makes a second one.
//
// Each call names a mutation id. [Deliveries.Issue] draws the secret, writes it to
// ID.pending.json, stores it through the application's own function, and renames the
// file ID.ready.json. The recipient reads that file and calls [Deliveries.Acknowledge],
// which renames it ID.acknowledged.json, stores the acknowledgement and removes the file.
// After an error or a crash at any step, make the same call again. Once a mutation is
// acknowledged, repeating it draws no randomness and leaves no file, for ever.
//
// The state is three tables in the application's SQLite or PostgreSQL database, none of
// which holds a secret. Never delete from them: package gc shrinks old acknowledgements
// to tombstones. The directory must be on a local file system of a Unix.
package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/lethe/lethe/delivery/internal/ledger"
	"github.com/lethe/lethe/delivery/internal/private"
	"github.com/lethe/lethe/internal/appdb"
)

// Errors to test for with [errors.Is]. None quotes a secret or a request's parameters.
var (
	// ErrConflict means that the mutation id was used with other parameters, or with
	// another directory. Repeat that call exactly, or use a new id.
	ErrConflict = errors.New("the mutation id was used with other parameters")
	// ErrUnknown means that nothing was issued under the mutation id.
	ErrUnknown = errors.New("nothing was issued under the mutation id")
	// ErrLost means that the secret was issued, and that its file went before it was
	// acknowledged. It is never made again: end it, and issue another under a new id.
	ErrLost = errors.New("the secret was issued, and its file is not in the directory")
	// ErrUnsafe refuses a directory or a file whose mode is not 0700 or 0600, that is
	// another user's, or that is a symbolic link.
	ErrUnsafe = private.ErrUnsafe
	// ErrDamaged means that the tables or the files contradict each other. Nothing has
	// been changed, and trying again does not help.
	ErrDamaged = ledger.ErrDamaged
	// ErrRefused is for [Request.Store] to wrap when the secret will never be stored.
	// Its pending file is then removed, and the mutation id is free again.
	ErrRefused = errors.New("refused")
)

// Tx is a transaction with the methods ExecContext, QueryContext and QueryRowContext
// of [sql.Tx], such as a *sql.Tx or a *lethe.Tx.
type Tx = appdb.Tx

// Options describe an application's deliveries, whose transactions have the type T.
// Every process must use the same Tables and Key, for ever.
type Options[T Tx] struct {
	// Tables is how the tables' names start, as `prefix` or `schema.prefix`. They end in
	// _sources, _acknowledgements and _tombstones.
	Tables string
	// Key is random, and kept outside the database. Every digest is an HMAC under it.
	Key [32]byte
	// Update runs work in a transaction, which commits unless work fails. It is
	// [Transactions], or the method Update of a lethe.Log.
	Update func(ctx context.Context, work func(context.Context, T) error) error
	// Acknowledged, if set, runs in the transaction that stores an acknowledgement.
	Acknowledged func(ctx context.Context, tx T, delivery Delivery) error
	// Random is given to [Request.Draw]. It is [rand.Reader] unless set.
	Random io.Reader
	// Now is the clock, [time.Now] unless set.
	Now func() time.Time
}

// Transactions returns the [Options.Update] of a database. With several connections or
// processes on SQLite, open it with a busy timeout.
func Transactions(db *sql.DB) func(context.Context, func(context.Context, *sql.Tx) error) error {
	return func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
		// A stricter level would not see what others did during the wait for the lock.
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := work(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	}
}

// Deliveries issues and acknowledges secrets. It holds no state, and is safe for
// concurrent use, also by several processes.
type Deliveries[T Tx] struct {
	options Options[T]
	ledger  *ledger.Ledger
	open    func(ctx context.Context, path string) (directory, error)
}

// New checks the options. It does not touch the database.
func New[T Tx](options Options[T]) (*Deliveries[T], error) {
	tables, err := ledger.New(options.Tables, options.Key)
	if err != nil {
		return nil, fmt.Errorf("delivery: %w", err)
	}
	if options.Update == nil {
		return nil, errors.New("delivery: Update is not set")
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Random = cmp.Or(options.Random, rand.Reader)
	return &Deliveries[T]{options, tables, openDirectory}, nil
}

// Schema returns the statements that make the tables, for the application's own
// migrations. They are the same on SQLite and PostgreSQL.
func (d *Deliveries[T]) Schema() string { return strings.Join(d.ledger.Schema(), ";\n") + ";\n" }

// Create makes the tables unless they exist.
func (d *Deliveries[T]) Create(ctx context.Context) error {
	return d.options.Update(ctx, func(ctx context.Context, tx T) (err error) {
		for _, statement := range d.ledger.Schema() {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("making the tables of deliveries: %w", err)
			}
		}
		return nil
	})
}
