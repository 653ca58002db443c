package lethetest

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// tableDump is every column of every row of a table.
type tableDump struct {
	lethe.Table
	rows [][]cell
}

type cell struct {
	text   string
	isNull bool
}

// Scan implements [sql.Scanner].
func (c *cell) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		c.isNull = true
	case []byte:
		c.text = string(value)
	case float64:
		c.text = strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		c.text = value.UTC().Format(time.RFC3339Nano)
	default:
		c.text = fmt.Sprint(value)
	}
	return nil
}

func (c cell) String() string {
	if c.isNull {
		return "NULL"
	}
	return strconv.Quote(c.text)
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func dumpTable(ctx context.Context, db *sql.DB, table lethe.Table) (tableDump, error) {
	dump := tableDump{Table: table}
	var columns []string
	for _, column := range table.Columns {
		columns = append(columns, quoteName(column))
	}
	rows, err := db.QueryContext(ctx, "SELECT "+cmp.Or(strings.Join(columns, ", "), "*")+" FROM "+quoteName(table.Name))
	if err != nil {
		return dump, err
	}
	defer rows.Close()
	if dump.Columns, err = rows.Columns(); err != nil {
		return dump, err
	}
	for rows.Next() {
		row, targets := make([]cell, len(dump.Columns)), make([]any, len(dump.Columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return dump, err
		}
		dump.rows = append(dump.rows, row)
	}
	return dump, rows.Err()
}

// sorted returns some adjacent columns of each row, as text.
func (d tableDump) sorted(from, to int) (rows []string) {
	for _, row := range d.rows {
		var cells []string
		for _, c := range row[from:to] {
			cells = append(cells, c.String())
		}
		rows = append(rows, strings.Join(cells, ", "))
	}
	slices.Sort(rows)
	return rows
}

// differences describes how a table has changed, by column where it can.
func (d tableDump) differences(after tableDump) (found []string) {
	if len(d.rows) != len(after.rows) {
		return []string{fmt.Sprintf("table %s had %d rows and has %d", d.Name, len(d.rows), len(after.rows))}
	}
	for i, column := range d.Columns {
		if was, is := d.sorted(i, i+1), after.sorted(i, i+1); !slices.Equal(was, is) {
			found = append(found, fmt.Sprintf("column %s.%s had %s and has %s", d.Name, column, firstExtra(was, is), firstExtra(is, was)))
		}
	}
	if was, is := d.sorted(0, len(d.Columns)), after.sorted(0, len(d.Columns)); found == nil && !slices.Equal(was, is) {
		found = append(found, fmt.Sprintf("table %s had the row (%s) and has (%s)", d.Name, firstExtra(was, is), firstExtra(is, was)))
	}
	return found
}

// firstExtra returns an item that one sorted list has more often than another,
// which differs from it and is as long.
func firstExtra(list, other []string) string {
	for _, item := range list {
		at, found := slices.BinarySearch(other, item)
		if !found {
			return item
		}
		other = other[at+1:]
	}
	return ""
}
