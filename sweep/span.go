package sweep

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// An address is the values that locate a row.
type address []any

// A span is the rows after one address, through another. nil leaves an end open.
type span struct{ after, through address }

// A filter is a WHERE clause and its arguments.
type filter struct {
	sql  string
	args []any
}

// compare adds a comparison of each row's address with the one given.
func (t *target) compare(f filter, operator string, with address) filter {
	if with == nil {
		return f
	}
	var parameters []string
	for i, value := range with {
		if t.postgres {
			// These are PostgreSQL's own numbers. With them in sight, it plans for a short scan.
			parameters = append(parameters, fmt.Sprintf("'%s'::%s", value, []string{"tid", "oid"}[i]))
		} else {
			f.args = append(f.args, value)
			parameters = append(parameters, fmt.Sprintf("$%d", len(f.args)))
		}
	}
	f.sql += " AND (" + t.order() + ") " + operator + " (" + strings.Join(parameters, ", ") + ")"
	if t.postgres && len(with) > 1 {
		// Only ctid by itself narrows the scan.
		f.sql += " AND ctid " + strings.TrimSuffix(operator, "=") + "= " + parameters[0]
	}
	return f
}

func (t *target) within(s span, condition string) filter {
	return t.compare(t.compare(filter{sql: " WHERE " + condition}, ">", s.after), "<=", s.through)
}

// page is the page of an address of PostgreSQL, or 0 for none.
func (a address) page() (page int) {
	if a != nil {
		_, _ = fmt.Sscanf(fmt.Sprint(a[0]), "(%d,", &page)
	}
	return page
}

func (t *target) order() string { return strings.Join(t.address, ", ") }

// selectAddress selects values that come back as they are stored. A SQLite driver
// would turn a plain column that is declared as a time into a time.Time.
func (t *target) selectAddress() string {
	if t.postgres {
		return "SELECT " + strings.Join(t.address, "::text AS a, ") + "::text AS b"
	}
	return "SELECT +" + strings.Join(t.address, ", +")
}

func scanValues(rows *sql.Rows) ([]any, error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, places := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		places[i] = &values[i]
	}
	return values, rows.Scan(places...)
}

func (t *target) addresses(ctx context.Context, query string, args []any) (found []address, err error) {
	err = t.repeatedQuery(ctx, query, args, func(rows *sql.Rows) error {
		values, err := scanValues(rows)
		found = append(found, values)
		return err
	})
	return found, err
}

// list returns the addresses of the rows that meet a condition, in order.
func (t *target) list(ctx context.Context, s span, condition, limit string) ([]address, error) {
	f := t.within(s, condition)
	return t.addresses(ctx, t.selectAddress()+" FROM "+t.from+f.sql+" ORDER BY "+t.order()+limit, f.args)
}

// nth returns the address of the nth such row, or nil.
func (t *target) nth(ctx context.Context, s span, condition string, n int) (address, error) {
	found, err := t.list(ctx, s, condition, fmt.Sprintf(" LIMIT 1 OFFSET %d", n-1))
	if err != nil || found == nil {
		return nil, err
	}
	return found[0], nil
}
