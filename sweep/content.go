package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lethe/lethe/internal/appdb"
)

// A sighting is a due row as it was read.
type sighting struct {
	address address
	key     []any
	// version differs once the row has changed.
	version [sha256.Size]byte
}

// sightings reads the rows that a filter finds.
func (t *target) sightings(ctx context.Context, tx Tx, f filter, suffix string) (seen []sighting, err error) {
	// SQLite has no row version, so there it is the whole row.
	version := []string{"xmin::text"}
	if !t.postgres {
		version = nil
		for _, c := range t.columns {
			version = append(version, "+"+c.sql())
		}
	}
	plus := t.choose(", ", ", +")
	query := t.selectAddress() + plus + strings.Join(t.primaryKey, plus) + ", " + strings.Join(version, ", ") + " FROM " + t.from + f.sql + suffix
	err = appdb.EachRow(ctx, tx, query, f.args, func(rows *sql.Rows) error {
		values, err := scanValues(rows)
		if err != nil {
			return err
		}
		keyAt, versionAt := len(t.address), len(t.address)+len(t.primaryKey)
		digest := sha256.Sum256(fmt.Appendf(nil, "%#v", values[versionAt:]))
		clear(values[versionAt:])
		seen = append(seen, sighting{values[:keyAt], values[keyAt:versionAt:versionAt], digest})
		return nil
	})
	return seen, err
}

// deleteEach gives the due rows of a span to the rule's delete function.
func (p *pass) deleteEach(ctx context.Context, s span, purged *Purged) error {
	var due []sighting
	err := p.read(ctx, func(ctx context.Context, tx Tx) (err error) {
		due, err = p.sightings(ctx, tx, p.within(s, p.due), " ORDER BY "+p.order())
		return err
	})
	if err != nil {
		return err
	}
	for _, row := range due {
		var failure error
		err := p.write(ctx, func(ctx context.Context, tx Tx) error {
			if err := p.lockUnchanged(ctx, tx, row); err != nil {
				return err
			}
			failure = p.rule.Delete(ctx, tx, row.key)
			return failure
		})
		switch {
		case err == nil:
			purged.Deleted++
		case isRefusal(err):
			purged.Skipped++
		case failure != nil && ctx.Err() == nil:
			purged.Skipped++
			p.failure, p.failures = cmp.Or(p.failure, failure), p.failures+1
		default:
			return err
		}
		p.reached = row.address
	}
	p.reached = s.through
	return nil
}

// lockUnchanged returns ErrSkip unless the row is still due, and as it was read.
func (p *pass) lockUnchanged(ctx context.Context, tx Tx, row sighting) error {
	if !p.postgres {
		// Any write takes SQLite's lock. After a read, it could not wait for it.
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+p.from+" WHERE 0"); err != nil {
			return err
		}
	}
	now, err := p.sightings(ctx, tx, p.compare(filter{sql: " WHERE " + p.due}, "=", row.address), p.choose(" FOR UPDATE", ""))
	if err == nil && (len(now) != 1 || now[0].version != row.version) {
		return ErrSkip
	}
	return err
}
