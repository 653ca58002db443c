package model

import (
	"context"
	"database/sql" //nolint:depguard // only for the types in Transaction
)

// Projection is SQL tables derived from events. It is applied in the transaction
// that appends them, and holds personal values in the clear.
type Projection struct {
	// Name is 1 to 64 letters, digits, dots, dashes and underscores.
	Name string
	// Version must grow whenever the schema, the personal columns or the meaning of
	// the rows change. The tables are then made anew. Zero means 1.
	Version int
	// Log is the one log that the projection follows. If it is empty, it follows
	// every log, and each table needs a text column "log" that holds the event's Log.
	Log string
	// OnDemand makes it follow a log only from when ActivateProjection is called there. In any other
	// it costs no write, and holds back no prune.
	OnDemand bool
	// Schema is CREATE TABLE and CREATE INDEX statements. PostgresSchema, if set,
	// takes its place on PostgreSQL.
	Schema, PostgresSchema string
	// Personal lists every column that holds a personal value.
	Personal []PersonalColumns
	// Reads names earlier projections whose tables the handlers read. One that a
	// foreign key points to need not be named.
	Reads    []string
	Handlers []Handler
	// Teardown, if set, runs in an erasure's transaction while the person can still be
	// read, and may append. If it fails, so does the erasure. When held is set, a hold makes
	// the erasure wait: end the person's access, and expect another call later.
	//
	// In a process that lacks it, an erasure that may concern the projection stays pending.
	Teardown func(ctx context.Context, tx Transaction, subjects []string, held bool) error
}

// Transaction is a log's transaction, as the root package's Tx has it.
type Transaction interface {
	Log() string
	Append(ctx context.Context, events ...Event) (Appended, error)
	AppendStream(ctx context.Context, stream string, expected int64, events ...Event) (Appended, error)
	RecordActivity(ctx context.Context, activity Activity) error
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// PersonalColumns declares columns of one table that belong to one person. From it Lethe
// redacts them on erasure and seals them in snapshots. An erased text column reads
// "[redacted]" and any other zero, so such a column is never a key and never unique.
type PersonalColumns struct {
	Table string
	// Subject is the text column that holds the subject id of the columns' owner.
	// A statement that sets one of the columns sets this too.
	Subject string
	Columns []string
}

// Handler applies some events to a projection's tables. It must depend on nothing
// but the event and those tables, because it is run again on every rebuild.
type Handler struct {
	// Action is an action, or the start of actions followed by "*".
	Action string
	Apply  func(tables Tables, event StoredEvent) error
}

// Tables runs a handler's SQL. Parameters are written $1, $2 on both databases.
type Tables interface {
	// Exec may send the statement later, with others, and its failure then fails the
	// event all the same. The arguments must not be changed afterwards.
	Exec(query string, args ...any) error
	// QueryRow returns the first row, whose Scan fails with sql.ErrNoRows if there is none.
	QueryRow(query string, args ...any) Row
	// Query calls each for every row. each may call Exec, but not another query.
	Query(each func(Row) error, query string, args ...any) error
}

// Row is one row of a query.
type Row interface {
	Scan(targets ...any) error
}

// Listener has side effects. It is called after the commit, in the process that
// made it and before that call returns, so it may append. For an event from AppendTx,
// that is whichever process takes it in from the inbox. It is never called by a rebuild
// or for a duplicate, and it misses an event if the process stops first.
type Listener struct {
	// Action is an action, or the start of actions followed by "*".
	Action string
	Notify func(ctx context.Context, event StoredEvent)
}

// RebuildOptions adjust a rebuild.
type RebuildOptions struct {
	// Projections are the names to rebuild. None means all that the log has.
	Projections []string
	// FromArchive replays the whole history and uses no snapshot, so that a mended
	// handler also reaches pruned events. The snapshots so far are never used again.
	FromArchive bool
	Progress    Progress
}

// Rebuilt is the outcome of a rebuild.
type Rebuilt struct {
	// Projections are those rebuilt. Dependents are the ones among them that were
	// not asked for, and that read one that was, or have a foreign key to it.
	Projections []string `json:"projections"`
	Dependents  []string `json:"dependents,omitempty"`
	// Snapshot is the last event of the snapshot used, or 0, and Events counts those
	// replayed after it.
	Snapshot int64 `json:"snapshot"`
	Events   int64 `json:"events"`
	// Note says why the newest snapshot was not used, if there is one and it was not.
	Note string `json:"note,omitempty"`
}

// TableClass says what a table is to the history.
type TableClass string

// The classes of table.
const (
	// ClassEvents is the history itself.
	ClassEvents TableClass = "events"
	// ClassDerived can be worked out from the history.
	ClassDerived TableClass = "derived"
	// ClassOperational cannot, for the reason given.
	ClassOperational TableClass = "operational"
)

// Table describes one table of the database.
type Table struct {
	Name string
	// Class is empty for a table that is neither Lethe's nor a projection's.
	Class  TableClass
	Reason string
	// Projection, Columns and Personal are set for a projection's table.
	Projection string
	Columns    []string
	Personal   []PersonalColumns
}
