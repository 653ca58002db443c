package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Unit is what a time that is stored as a number counts, since 1970.
type Unit string

// The units of a number.
const (
	Seconds      Unit = "seconds"
	Milliseconds Unit = "milliseconds"
	Microseconds Unit = "microseconds"
	Nanoseconds  Unit = "nanoseconds"
)

// A Rule says when the rows of one table end. A row goes once its end is earlier than
// the cutoff. A row that a constraint refuses is skipped, and tried again in a later run.
//
// A time column holds one of PostgreSQL's time types, text as in ISO 8601, or a number
// of Unit. A time without a zone is in UTC. NULL, zero and empty text mean unset. A row
// whose time cannot be read is counted and kept.
type Rule struct {
	Table string
	Class string
	// EndsAt are columns. A row ends at the earliest of them that is set.
	EndsAt []string
	// OrElse is the column at which a row ends if none of those is set. Without it,
	// such a row stays.
	OrElse string
	// Unit is needed for times that are numbers.
	Unit Unit
	// Where is an SQL condition that a row must meet to go. It is code: never build
	// it from input.
	Where string

	// Blank names columns to empty, in place of deleting the row. They become NULL,
	// or if they cannot be, empty text or bytes.
	Blank []string
	// Delete is the application's own way to delete one row, for content that has
	// files, counters or other rows to go with it. key holds the values of the primary
	// key, in its order. Each row has its own transaction, in which it is locked and
	// has not changed since it was found due. tx is a *sql.Tx unless
	// [Database.Transact] gives another. An error rolls that row back, and the others
	// go on.
	Delete func(ctx context.Context, tx Tx, key []any) error
}

// ErrSkip is returned by a [Rule.Delete] to leave its row for a later run, without
// failing this one.
var ErrSkip = errors.New("the row waits for a later run")

// Participant returns the participant that carries out a rule. [Registry.Register]
// checks the rule, and each run compares it with the table as it is then.
func (d *Database) Participant(rule Rule) Participant {
	rule.EndsAt, rule.Blank = slices.Clone(rule.EndsAt), slices.Clone(rule.Blank)
	p := &purger{db: d, rule: rule}
	return Participant{Class: rule.Class, Tables: []string{rule.Table}, Purge: p.purge, Count: p.count, rule: &rule}
}

func (r Rule) check() error {
	_, known := unitNanoseconds[r.Unit]
	switch {
	case len(r.EndsAt) == 0 && r.OrElse == "":
		return errors.New("the rule names no column at which rows end")
	case r.Unit != "" && !known:
		return fmt.Errorf("the unit %q is not one of seconds, milliseconds, microseconds and nanoseconds", r.Unit)
	case len(r.Blank) > 0 && r.Delete != nil:
		return errors.New("a rule either blanks columns or has a delete function")
	}
	return nil
}
