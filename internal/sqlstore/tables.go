package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/projection"
)

// tableDialect is what differs in working with tables that the engine did not write.
type tableDialect interface {
	// scratch returns an empty, private database. Its transaction is never committed.
	scratch(ctx context.Context) (*Scratch, error)
	// describe selects, in order of creation, a row for each column of each table:
	// the table, the column, its type, whether it is generated, whether it is part
	// of a key or unique, and SQL that holds the table's checks. references selects each table and one that it points to.
	describe(scratch bool) (columns, references string)
	// unsupported selects a description of anything that a replay could not reproduce.
	unsupported() string
	// redacted is the value that an erased column of a type holds, or "".
	redacted(columnType string) projection.Cell
	literal(cell projection.Cell) string
	// cell selects a column so that its value can be stored again exactly.
	cell() string
	// load adds rows to a table. Rows may point to later ones.
	load(ctx context.Context, tx *Tx, table projection.Table, rows iter.Seq2[[]projection.Cell, error]) error
}

// Scratch is where projections are replayed. Handlers can reach nothing else from it.
type Scratch struct {
	Tx
	// confine follows the tables' creation, and breathe a few thousand statements.
	confine, breathe string
	close            func()
}

// Scratch returns a place with no tables, which the caller must close.
func (db *DB) Scratch(ctx context.Context) (*Scratch, error) {
	scratch, err := db.dialect.scratch(ctx)
	return scratch, db.explain(err)
}

// Confine says that all tables have been made.
func (s *Scratch) Confine(ctx context.Context) error { return s.Script(ctx, s.confine) }

// Breathe lets the database drop old versions of rows.
func (s *Scratch) Breathe(ctx context.Context) error { return s.Script(ctx, s.breathe) }

// Close discards everything.
func (s *Scratch) Close() { s.close() }

// Describe returns the scratch tables, and what in them a projection cannot have.
func (s *Scratch) Describe(ctx context.Context) (tables []projection.Described, unsupported []string, err error) {
	if tables, err = s.describe(ctx, true); err == nil {
		unsupported, err = s.collect(ctx, column[string], s.dialect.unsupported())
	}
	return tables, unsupported, err
}

// LiveTables returns every table beside the store's own, and those too.
func (q Queries) LiveTables(ctx context.Context) ([]projection.Described, error) {
	return q.describe(ctx, false)
}

func (q Queries) describe(ctx context.Context, scratch bool) (tables []projection.Described, err error) {
	columns, references := q.dialect.describe(scratch)
	var name, parent, checks string
	var c projection.Column
	err = q.scan(ctx, columns, nil, []any{&name, &c.Name, &c.Type, flagTarget{&c.Generated}, flagTarget{&c.Keyed}, &checks}, func() error {
		if len(tables) == 0 || tables[len(tables)-1].Name != name {
			tables = append(tables, projection.Described{Name: name})
		}
		c.Checked = isChecked(checks, c.Name)
		c.Redacted = q.dialect.redacted(strings.ToLower(c.Type))
		tables[len(tables)-1].Columns = append(tables[len(tables)-1].Columns, c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tables, q.scan(ctx, references, nil, []any{&name, &parent}, func() error {
		if at := slices.IndexFunc(tables, func(table projection.Described) bool { return table.Name == name }); at >= 0 {
			tables[at].References = append(tables[at].References, parent)
		}
		return nil
	})
}

var sqlWords = regexp.MustCompile(`'[^']*'|"[^"]*"|[()]|[\pL\pN_$]+`)

// isChecked reports whether a column is named inside a CHECK (…) of some SQL.
func isChecked(sql, column string) bool {
	inCheck, depth := false, 0
	for _, word := range sqlWords.FindAllString(sql, -1) {
		switch {
		case !inCheck:
			inCheck = strings.EqualFold(word, "check")
		case word == "(":
			depth++
		case word == ")":
			depth--
			inCheck = depth > 0
		case strings.EqualFold(strings.Trim(word, `"`), column):
			return true
		}
	}
	return false
}

// Rows selects the rows of one log in a table that several share, or else all rows.
type Rows struct{ Log string }

func (r Rows) condition() string {
	if r.Log == "" {
		return "1 = 1"
	}
	return `"log" = ` + quoteText(r.Log)
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
func quoteText(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }

func quoteNames(names []string, format string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf(format, quoteName(name))
	}
	return strings.Join(quoted, ", ")
}

// Dump yields a table's rows. No other statement may run on tx meanwhile.
func (tx *Tx) Dump(ctx context.Context, table projection.Table) iter.Seq2[[]projection.Cell, error] {
	return tx.cells(ctx, table, "")
}

// RowsOfSubjects yields the rows of a table that any of its declarations gives to some subjects.
func (q Queries) RowsOfSubjects(ctx context.Context, table projection.Table, owned []projection.Personal, subjects []string) iter.Seq2[[]projection.Cell, error] {
	if len(owned) == 0 {
		return func(func([]projection.Cell, error) bool) {}
	}
	var conditions []string
	for _, personal := range owned {
		conditions = append(conditions, q.dialect.in(quoteName(personal.Subject), "$1"))
	}
	return q.cells(ctx, table, " WHERE "+strings.Join(conditions, " OR "), q.dialect.texts(subjects))
}

func (q Queries) cells(ctx context.Context, table projection.Table, where string, args ...any) iter.Seq2[[]projection.Cell, error] {
	return func(yield func([]projection.Cell, error) bool) {
		values, targets := make([]any, len(table.Columns)), make([]any, len(table.Columns))
		for i := range values {
			targets[i] = &values[i]
		}
		query := "SELECT " + quoteNames(table.Columns, q.dialect.cell()) + " FROM " + quoteName(table.Name) + where
		err := q.scan(ctx, query, args, targets, func() (err error) {
			row := make([]projection.Cell, len(values))
			for i, value := range values {
				if row[i], err = projection.NewCell(value); err != nil {
					return fmt.Errorf("column %s of table %s: %w", table.Columns[i], table.Name, err)
				}
			}
			if !yield(row, nil) {
				return errEnough
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Load adds rows to a table. It returns an error of rows as it is.
func (tx *Tx) Load(ctx context.Context, table projection.Table, rows iter.Seq2[[]projection.Cell, error]) error {
	var failed error
	err := tx.dialect.load(ctx, tx, table, func(yield func([]projection.Cell, error) bool) {
		for row, err := range rows {
			if failed = err; !yield(row, err) {
				return
			}
		}
	})
	return cmp.Or(failed, tx.explain(err))
}

// Empty deletes rows of a table.
func (tx *Tx) Empty(ctx context.Context, table projection.Table, rows Rows) error {
	return tx.Script(ctx, "DELETE FROM "+quoteName(table.Name)+" WHERE "+rows.condition())
}
