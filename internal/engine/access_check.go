package engine

import (
	"context"
	"crypto/sha256"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// A keyed row cannot be forged, but an old one can be put back. These steps of Verify find
// that in the tables that give access.

// revocations has, by account, the event that ended its access.
type revocations map[string]int64

func (r revocations) see(event *segment.Event) {
	if len(event.Facts.Targets) == 0 {
		return
	}
	switch id := event.Facts.Targets[0].ID.Text; event.Facts.Action {
	case model.ActionAccountRevoked, model.ActionAccountDeleted:
		r[strings.Clone(id)] = event.Seq
	case model.OwnPrefix + "account.created":
		delete(r, id) // a program that chooses its keys may use a deleted one's id again
	}
}

func (c *verification) checkRevoked(ctx context.Context) error {
	ids, err := c.q.UnrevokedAccounts(ctx, c.name)
	for _, id := range ids {
		if seq, revoked := c.revoked[id]; revoked {
			c.audit.Fault(model.EventFault(seq, "it ended the access of account %s, whose row is back; revoke the account again", id))
		}
	}
	return err
}

func isDirectory(p model.Projection) bool { return p.Name == "lethe.directory" }

// checkDirectory compares the directory's tables with a replay up to their cursor. A replay of a
// history that has faults would prove nothing.
func (c *verification) checkDirectory(ctx context.Context) error {
	at := slices.IndexFunc(c.store.code, isDirectory)
	if at < 0 || !c.audit.Report().OK {
		return nil
	}
	scratch, err := sqlstore.MemoryScratch(ctx)
	if err != nil {
		return err
	}
	defer scratch.Close()
	p := projector{Projection: c.store.code[at]}
	if installed, err := c.declareIn(ctx, scratch, &p); !installed || err != nil {
		return err
	}
	cursors, err := c.q.Cursors(ctx, c.number)
	if err != nil {
		return err
	}
	switch cursor := cursorNamed(cursors, p.Name); {
	case !cursor.Stored: // the log has never used it, and so has no rows
	case cursor.Seq > c.head.Size:
		c.audit.Fault(model.EventFault(0, "the directory's cursor is past the end of the log; run `lethe rebuild`"))
		return nil
	case cursor.Seq < c.head.Pruned:
		return nil // as after a restore: it is not read until it has caught up
	default:
		r := &replay{scratch: scratch, projectors: []*projector{&p}}
		if _, err := r.upTo(ctx, &c.view, cursor.Seq, model.RebuildOptions{}); err != nil {
			return c.audit.Note(err)
		}
	}
	for _, table := range p.declaration.Tables {
		if same, err := c.matchesReplay(ctx, table, sqlstore.Rows{Log: c.name}, scratch); err != nil {
			return err
		} else if !same {
			c.audit.Fault(model.EventFault(0, "table %s does not match the events; run `lethe rebuild`", table.Name))
		}
	}
	return nil
}

// declareIn makes a projection's tables in scratch, and reports whether the database has the
// same. It does not use the stored declaration, which is a row like any other.
func (c *verification) declareIn(ctx context.Context, scratch *sqlstore.Scratch, p *projector) (installed bool, err error) {
	if err := scratch.Script(ctx, p.Schema); err != nil {
		return false, err
	}
	tables, _, err := scratch.Describe(ctx)
	if err == nil {
		p.declaration, err = projection.Declare(&p.Projection, tables, nil)
	}
	if err != nil {
		return false, err
	}
	live, err := c.q.LiveTables(ctx)
	return !slices.ContainsFunc(tables, func(table projection.Described) bool {
		return !slices.ContainsFunc(live, func(other projection.Described) bool {
			return other.Name == table.Name && slices.EqualFunc(other.Columns, table.Columns, func(a, b projection.Column) bool { return a.Name == b.Name })
		})
	}), err
}

// matchesReplay reports whether a live table has the rows that a replay has made.
func (v *view) matchesReplay(ctx context.Context, table projection.Table, rows sqlstore.Rows, replayed *sqlstore.Scratch) (bool, error) {
	surplus := rowCounts{}
	err := surplus.add(v.q.LiveRows(ctx, table, rows), 1)
	if err == nil {
		err = surplus.add(replayed.Dump(ctx, table), -1)
	}
	return len(surplus) == 0, err
}

// rowCounts counts rows by their digests, and has no entry for zero.
type rowCounts map[[sha256.Size]byte]int

func (r rowCounts) add(rows iter.Seq2[[]projection.Cell, error], count int) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		var text []byte
		for _, cell := range row {
			// PostgreSQL gives numbers as text.
			text = strconv.AppendQuote(text, strings.TrimSuffix(strings.TrimPrefix(string(cell), `"`), `"`))
		}
		digest := sha256.Sum256(text)
		if r[digest] += count; r[digest] == 0 {
			delete(r, digest)
		}
	}
	return nil
}
