// Package sweep gives every table of an application's SQLite or PostgreSQL database
// an end.
//
// A [Participant] owns some tables and deletes their old rows. Write one, or get one
// for a [Rule] from [Database.Participant]. Register each with its period in a
// [Registry], and say there what becomes of every other table. [Registry.Run] then
// sweeps in short batches, and [Registry.Check] names the tables of the live schema
// that nothing accounts for.
//
// A table is named as `table` or `schema.table`, spelled as in the catalogue. A part
// that holds a dot goes in double quotes. Names never become part of a statement
// unquoted.
package sweep

import (
	"context"
	"time"

	"github.com/lethe/lethe/internal/appdb"
)

// Periods say how long a row is kept after its end.
const (
	// Never keeps rows for ever.
	Never time.Duration = 0
	// Day is the shortest period. A shorter one is refused as a likely slip.
	Day = 24 * time.Hour
	// Varies is for a hand-written participant that knows its own periods, such as
	// one for each tenant. Its cutoff is the present time.
	Varies time.Duration = -1
)

// Limits of a batch, in rows.
const (
	DefaultBatchSize = 500
	MaxBatchSize     = 10_000
)

// Tx is a transaction with the methods ExecContext, QueryContext and QueryRowContext
// of [database/sql.Tx], such as a *sql.Tx or a *lethe.Tx.
type Tx = appdb.Tx

// A Participant deletes the old rows of the tables that it owns. The runner never
// touches them itself.
type Participant struct {
	// Class groups participants that run together, such as "security".
	Class  string
	Tables []string
	// Purge deletes up to batchSize rows that ended before cutoff. A run calls it
	// again, with the same cutoff, while it reports more. It must return soon after
	// ctx ends. What it returns with an error is still counted.
	Purge func(ctx context.Context, cutoff time.Time, batchSize int) (Purged, error)
	// Count says what purging would do in all, and changes nothing. A dry run leaves
	// out a participant without it.
	Count func(ctx context.Context, cutoff time.Time) (Purged, error)

	// rule is set for a participant that was made from one.
	rule *Rule
}

// Purged counts rows.
type Purged struct {
	Deleted int64 `json:"deleted"`
	// Blanked rows stay, without the values that their rule names.
	Blanked int64 `json:"blanked"`
	// Skipped rows wait for a later run: a constraint refused them, they were locked
	// or had changed, or their time cannot be read.
	Skipped int64 `json:"skipped"`
	// Unreadable counts those of the skipped rows whose time cannot be read.
	Unreadable int64 `json:"unreadable"`
	// More says that there may be more to do now.
	More bool `json:"more"`
}

func (p *Purged) add(other Purged) {
	p.Deleted += other.Deleted
	p.Blanked += other.Blanked
	p.Skipped += other.Skipped
	p.Unreadable += other.Unreadable
}
