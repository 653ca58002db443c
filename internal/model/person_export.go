package model

import (
	"encoding/json"
	"iter"
	"time"
)

// PersonExport is all that a log has of a person. A value that is also someone else's, or
// the log's, reads [Sealed].
type PersonExport struct {
	Log      string
	At       time.Time
	Subjects []Subject
	// Doubtful are subjects that were left out, because they may be someone else's.
	Doubtful []string
	// Expired counts the log's first events, which are gone whoever they were about.
	Expired int64
	// Events yields those that name the person, oldest first, as a search does.
	Events iter.Seq2[StoredEvent, error]
	// Rows yields the projections' rows that have personal columns of theirs. A read of the
	// database is open meanwhile.
	Rows iter.Seq2[ProjectedRow, error]
}

// ProjectedRow is a row of a projection's table.
type ProjectedRow struct {
	Projection, Table string
	Columns           []string
	// Values are null, numbers, strings, or {"hex":"…"} for bytes. PostgreSQL's are all
	// strings, in its own text form.
	Values []json.RawMessage
}
