package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
)

// Declarations returns the stored declarations, by name.
func (q Queries) Declarations(ctx context.Context) (declarations []*projection.Declaration, err error) {
	var text string
	err = q.scan(ctx, `SELECT declaration FROM lethe_projections ORDER BY name`, nil, []any{&text}, func() error {
		declaration := &projection.Declaration{}
		if json.Unmarshal([]byte(text), declaration) != nil {
			return model.EventFault(0, "the stored declaration of a projection is damaged")
		}
		declarations = append(declarations, declaration)
		return nil
	})
	return declarations, err
}

// Declare stores a declaration, and makes its tables.
func (tx *Tx) Declare(ctx context.Context, declaration *projection.Declaration, schema string) error {
	for i, personal := range declaration.Personal {
		// An erasure then costs the same however large the table is.
		name := fmt.Sprintf("lethe_subject_%d_%x", i, sha256.Sum256([]byte(personal.Table)))[:40]
		schema += fmt.Sprintf("\n;CREATE INDEX %s ON %s (%s)", name, quoteName(personal.Table), quoteName(personal.Subject))
	}
	if err := tx.Script(ctx, schema); err != nil {
		return err
	}
	return tx.SaveDeclaration(ctx, declaration)
}

// SaveDeclaration stores a declaration, in place of any of its name.
func (tx *Tx) SaveDeclaration(ctx context.Context, declaration *projection.Declaration) error {
	text, err := json.Marshal(declaration)
	if err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO lethe_projections (name, version, declaration) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET version = excluded.version, declaration = excluded.declaration`,
		declaration.Name, int64(declaration.Version), string(text))
}

// Undeclare drops a projection's tables and its declaration. For one that is being
// replaced, the cursors go back to their start, and so still say which logs it follows.
func (tx *Tx) Undeclare(ctx context.Context, declaration *projection.Declaration, replaced bool) error {
	for _, table := range slices.Backward(declaration.Tables) {
		if err := tx.Script(ctx, "DROP TABLE IF EXISTS "+quoteName(table.Name)); err != nil {
			return err
		}
	}
	reset := `DELETE FROM lethe_cursors`
	if replaced {
		reset = `UPDATE lethe_cursors SET seq = since, stalled = 0`
	}
	if err := tx.exec(ctx, reset+` WHERE projection = $1`, declaration.Name); err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM lethe_projections WHERE name = $1`, declaration.Name)
}

// Cursor says how far a version of a projection has come in one log.
type Cursor struct {
	Projection string
	Version    int
	// Seq is the last event applied. If Stalled is set, the next one failed.
	Seq     int64
	Stalled bool
	// Distrusted is the last event whose snapshot is not to be used, because it is
	// from before a rebuild from the archive.
	Distrusted int64
	// Stored reports that the cursor has a row, which activates a projection on demand.
	// Since is then the last event from before that.
	Stored bool
	Since  int64
}

// Cursors returns a cursor for every declared projection, whichever logs it follows.
func (q Queries) Cursors(ctx context.Context, log LogNumber) ([]Cursor, error) {
	return cursors(log).all(ctx, q)
}

const selectCursors = `SELECT name, version, coalesce(seq, 0), coalesce(stalled, 0), coalesce(distrusted, 0),
	CAST(log IS NOT NULL AS integer), coalesce(since, 0) FROM lethe_projections
	LEFT JOIN lethe_cursors ON log = $1 AND projection = name ORDER BY name`

func cursors(log LogNumber) selection[Cursor] {
	return selection[Cursor]{
		func(c *Cursor) []any {
			return []any{&c.Projection, &c.Version, &c.Seq, flagTarget{&c.Stalled}, &c.Distrusted, flagTarget{&c.Stored}, &c.Since}
		},
		selectCursors, []any{int64(log)},
	}
}

// SaveCursor stores a cursor.
func (tx *Tx) SaveCursor(ctx context.Context, log LogNumber, cursor Cursor) error {
	return tx.exec(ctx, `INSERT INTO lethe_cursors (log, projection, seq, stalled, distrusted, since) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (log, projection) DO UPDATE SET seq = excluded.seq, stalled = excluded.stalled, distrusted = excluded.distrusted`,
		int64(log), cursor.Projection, cursor.Seq, flag(cursor.Stalled), cursor.Distrusted, cursor.Since)
}

// LogsBehind returns the names of the logs in which a projection has events to
// apply and has not stalled.
func (q Queries) LogsBehind(ctx context.Context, d *projection.Declaration) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT l.name FROM lethe_logs l JOIN lethe_heads h ON h.log = l.number
		LEFT JOIN lethe_cursors c ON c.log = l.number AND c.projection = $1
		WHERE coalesce(c.seq, 0) < h.size AND coalesce(c.stalled, 0) = 0 AND $2 IN ('', l.name) AND ($3 = 0 OR c.log IS NOT NULL)`,
		d.Name, d.Log, flag(d.OnDemand))
}

// LogsWithCursor returns the names of the logs in which a projection has a cursor.
func (q Queries) LogsWithCursor(ctx context.Context, name string) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT name FROM lethe_logs WHERE number IN (SELECT log FROM lethe_cursors WHERE projection = $1)`, name)
}

// Redact overwrites the personal columns of some subjects' rows.
func (tx *Tx) Redact(ctx context.Context, declaration *projection.Declaration, subjects []string) error {
	for _, personal := range declaration.Personal {
		var settings []string
		for i, column := range personal.Columns {
			settings = append(settings, quoteName(column)+" = "+tx.dialect.literal(personal.Redacted[i]))
		}
		err := tx.exec(ctx, fmt.Sprintf("UPDATE %s SET %s WHERE %s", quoteName(personal.Table), strings.Join(settings, ", "),
			tx.dialect.in(quoteName(personal.Subject), "$1")), tx.dialect.texts(subjects))
		if err != nil {
			return err
		}
	}
	return nil
}

// SubjectsWithRows returns those of some subjects whose personal columns a projection has.
func (q Queries) SubjectsWithRows(ctx context.Context, declaration *projection.Declaration, subjects []string) (found []string, err error) {
	for _, personal := range declaration.Personal {
		subject := quoteName(personal.Subject)
		some, err := q.collect(ctx, column[string], "SELECT DISTINCT "+subject+" FROM "+quoteName(personal.Table)+" WHERE "+q.dialect.in(subject, "$1"), q.dialect.texts(subjects))
		if found = append(found, some...); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// CountStrangers counts the rows whose subject column names nobody that the log
// knows. No erasure could find them.
func (q Queries) CountStrangers(ctx context.Context, log LogNumber, personal projection.Personal, rows Rows) (int64, error) {
	subject := "t." + quoteName(personal.Subject)
	return q.number(ctx, fmt.Sprintf(`SELECT count(*) FROM %[1]s t WHERE %[3]s AND %[2]s <> ''
		AND NOT EXISTS (SELECT 1 FROM lethe_keys k WHERE k.log = $1 AND k.purpose = 'subject' AND k.subject = %[2]s)
		AND NOT EXISTS (SELECT 1 FROM lethe_aliases a WHERE a.log IN ($1, 0 - $1) AND a.subject = %[2]s)
		AND NOT EXISTS (SELECT 1 FROM lethe_ledger e WHERE e.log = $1 AND e.subject = %[2]s)`,
		quoteName(personal.Table), subject, rows.condition()), int64(log))
}

// HandlerTables runs the SQL of one handler for one event.
type HandlerTables struct {
	ctx   context.Context
	tx    *Tx
	blame Blame
	// Failed is the first statement that failed, whatever the handler made of that.
	Failed error
}

// HandlerTables returns what a projection's handler is given for an event.
func (tx *Tx) HandlerTables(ctx context.Context, name string, seq int64) *HandlerTables {
	return &HandlerTables{ctx: ctx, tx: tx, blame: func(err error) error {
		return &model.ProjectionError{Projection: name, Seq: seq, Err: tx.dialect.explain(err)}
	}}
}

func (h *HandlerTables) note(err error) error {
	if h.Failed == nil && errors.Is(err, ErrDatabase) {
		h.Failed = err
	}
	return err
}

// Exec implements [model.Tables].
func (h *HandlerTables) Exec(query string, args ...any) error {
	if h.Failed != nil {
		return h.Failed
	}
	return h.note(h.tx.explain(h.tx.statements.exec(h.ctx, h.blame, query, args...)))
}

// Query implements [model.Tables].
func (h *HandlerTables) Query(each func(model.Row) error, query string, args ...any) error {
	if h.Failed != nil {
		return h.Failed
	}
	// A panic that passed through the driver would cost the transaction its connection.
	var panicked any
	defer func() {
		if panicked != nil {
			panic(panicked)
		}
	}()
	return h.note(h.tx.each(h.ctx, h.blame, query, args, func(row model.Row) (err error) {
		defer func() {
			if panicked = recover(); panicked != nil {
				err = errEnough
			}
		}()
		return each(rowFunc(func(targets []any) error {
			if row.Scan(targets...) != nil {
				// The driver's message quotes the value.
				return h.note(h.tx.explain(h.blame(errors.New("a row does not fit what it was scanned into"))))
			}
			return nil
		}))
	}))
}

// QueryRow implements [model.Tables].
func (h *HandlerTables) QueryRow(query string, args ...any) model.Row {
	return rowFunc(func(targets []any) error {
		scanned := sql.ErrNoRows
		err := h.Query(func(row model.Row) error {
			scanned = row.Scan(targets...)
			return errEnough
		}, query, args...)
		return cmp.Or(err, scanned)
	})
}

type rowFunc func(targets []any) error

func (f rowFunc) Scan(targets ...any) error { return f(targets) }
