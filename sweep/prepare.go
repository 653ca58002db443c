package sweep

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/appdb"
)

var errNoTable = errors.New("the database has no such table")

// A target is a rule that has been fitted to its table. Its strings are SQL.
type target struct {
	session
	rule Rule
	from string
	// change is the DELETE or UPDATE, without its WHERE.
	change string
	// eligible holds for the rows that the rule may change once they have ended.
	eligible     string
	ends, orElse []timeColumn
	columns      []column
	primaryKey   []string
	// address locates a row, and orders the rows.
	address []string
	// byRowid is set if the address is SQLite's rowid.
	byRowid bool
	// tablePages is the size of a table of PostgreSQL, or 0 if it has partitions.
	tablePages int
	// statements are prepared on SQLite, where parsing one takes as long as running it.
	statements map[string]*sql.Stmt
}

func (s session) prepare(ctx context.Context, live []table, rule Rule) (*target, error) {
	name, err := appdb.ParseName(rule.Table)
	if err = errors.Join(err, rule.check()); err != nil {
		return nil, err
	}
	found, exists := s.find(live, name)
	if !exists {
		return nil, errNoTable
	}
	t := &target{session: s, rule: rule, from: found.name.SQL(), eligible: always, statements: map[string]*sql.Stmt{}}
	if s.postgres && !found.partitioned {
		t.from = "ONLY " + t.from // a table that inherits from it has its own claim
		err := s.query(ctx, "SELECT pg_relation_size($1::text::regclass) / current_setting('block_size')::int", []any{found.name.SQL()},
			func(rows *sql.Rows) error { return rows.Scan(&t.tablePages) })
		if err != nil {
			return nil, err
		}
	}
	t.change = "DELETE FROM " + t.from
	if t.columns, err = s.columns(ctx, found); err != nil {
		return nil, err
	}
	return t, errors.Join(t.findKeys(found), t.findTimes(), t.addCondition(ctx), t.addBlanks())
}

func (t *target) findKeys(of table) error {
	for _, c := range slices.SortedFunc(slices.Values(t.columns), func(a, b column) int { return a.keyPlace - b.keyPlace }) {
		if c.keyPlace > 0 {
			t.primaryKey = append(t.primaryKey, c.sql())
		}
	}
	if t.rule.Delete != nil && t.primaryKey == nil {
		return errors.New("a delete function needs a table with a primary key")
	}
	switch {
	case of.partitioned:
		t.address = []string{"ctid", "tableoid"}
	case t.postgres:
		t.address = []string{"ctid"}
	case of.withoutRowid:
		t.address = t.primaryKey
	default:
		for _, rowid := range []string{"rowid", "_rowid_", "oid"} {
			if _, free := t.column(t.columns, rowid); free != nil {
				t.address, t.byRowid = []string{rowid}, true
			}
		}
	}
	if t.address == nil {
		return errors.New("the table's columns hide its rowid")
	}
	return nil
}

func (t *target) findTimes() error {
	add := func(to *[]timeColumn, name string) error {
		c, err := t.column(t.columns, name)
		if err != nil {
			return err
		}
		read, err := t.timeColumn(c, t.rule.Unit)
		*to = append(*to, read)
		return err
	}
	for _, name := range t.rule.EndsAt {
		if err := add(&t.ends, name); err != nil {
			return err
		}
	}
	if t.rule.OrElse == "" {
		return nil
	}
	return add(&t.orElse, t.rule.OrElse)
}

var quotedOrComment = regexp.MustCompile("(?s)'[^']*'|`[^`]*`|" + `--[^\n]*|/\*.*?\*/|"(?:[^"]|"")*"`)

func (t *target) addCondition(ctx context.Context) error {
	condition := t.rule.Where
	if strings.TrimSpace(condition) == "" {
		return nil
	}
	if !t.postgres {
		// SQLite takes a mistyped name in double quotes for a string, and the condition
		// would protect nothing. In backticks it is an error.
		condition = quotedOrComment.ReplaceAllStringFunc(condition, func(token string) string {
			if token[0] != '"' {
				return token
			}
			return "`" + strings.NewReplacer(`""`, `"`, "`", "``").Replace(token[1:len(token)-1]) + "`"
		})
	}
	t.eligible = "(" + condition + "\n)"
	// Only one whole expression is valid both with and without the parentheses.
	for _, form := range []string{"CASE WHEN " + condition + "\nTHEN true END", t.eligible} {
		if err := t.query(ctx, "SELECT 1 FROM "+t.from+" WHERE "+form+" LIMIT 0", nil, func(*sql.Rows) error { return nil }); err != nil {
			return fmt.Errorf("the condition is not valid: %w", err)
		}
	}
	return nil
}

func (t *target) addBlanks() error {
	var assignments, filled []string
	for _, name := range t.rule.Blank {
		c, err := t.column(t.columns, name)
		if err != nil {
			return err
		}
		blank, isFilled := "NULL", c.sql()+" IS NOT NULL"
		switch {
		case c.keyPlace > 0:
			return fmt.Errorf("column %q cannot be blanked: it is in the primary key", name)
		case !c.notNull:
		case c.kind == "blob":
			blank, isFilled = "x''", "length("+c.sql()+") > 0"
		case c.kind == "bytea" || t.isText(c):
			blank, isFilled = "''", c.sql()+" <> ''"
		default:
			return fmt.Errorf("column %q cannot be blanked: it is NOT NULL, and holds neither text nor bytes", name)
		}
		assignments, filled = append(assignments, c.sql()+" = "+blank), append(filled, isFilled)
	}
	if assignments != nil {
		t.change = "UPDATE " + t.from + " SET " + strings.Join(assignments, ", ")
		t.eligible = allOf(t.eligible, anyOf(filled...))
	}
	return nil
}

var sqliteText = regexp.MustCompile(`char|clob|text|^$`)

func (s session) isText(c column) bool {
	if s.postgres {
		return slices.Contains([]string{"text", "varchar", "bpchar", "citext"}, c.kind)
	}
	return sqliteText.MatchString(c.kind)
}
