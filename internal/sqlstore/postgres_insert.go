package sqlstore

import (
	"context"
	"database/sql/driver"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Up to maxListedRows rows go in one INSERT; COPY costs more round trips.
const maxListedRows = 128

func (d *postgresDialect) insert(ctx context.Context, tx *Tx, into table, count int, fill func(int, []driver.Value)) error {
	row := make([]driver.Value, len(into.columns))
	if into.onConflict == "" && (count > maxListedRows || into.anyTypes) {
		return copyRows(ctx, tx, into, count, func(i int) []driver.Value {
			fill(i, row)
			return row
		})
	}
	// With a list for each column, the statement is the same for any number of rows, and
	// is planned once.
	lists := make([]columnList, len(row))
	for i := range count {
		fill(i, row)
		for j, value := range row {
			lists[j].add(value, count)
		}
	}
	query := append(make([]byte, 0, 512), "INSERT INTO "+into.name+" ("+strings.Join(into.columns, ", ")+") SELECT "...)
	args := make([]any, len(lists))
	for i := range lists {
		var sqlType string
		if args[i], sqlType = lists[i].argument(); i > 0 {
			query = append(query, ", "...)
		}
		query = append(strconv.AppendInt(append(query, "unnest($"...), int64(i+1), 10), "::"+sqlType+"[])"...)
	}
	if into.onConflict != "" {
		query = append(query, " ON CONFLICT "+into.onConflict...)
	}
	return tx.statements.exec(ctx, nil, string(query), args...)
}

func copyRows(ctx context.Context, tx *Tx, into table, count int, row func(int) []driver.Value) error {
	if err := tx.statements.flush(ctx); err != nil {
		return err
	}
	values := make([]any, len(into.columns))
	return withNative(tx.conn, func(conn *pgx.Conn) error {
		_, err := conn.CopyFrom(ctx, pgx.Identifier{into.name}, into.columns, pgx.CopyFromSlice(count, func(i int) ([]any, error) {
			for j, value := range row(i) {
				values[j] = value
			}
			return values, nil
		}))
		return err
	})
}

// columnList is the values of one column, of which only numbers may be NULL.
type columnList struct {
	numbers pgtype.FlatArray[pgtype.Int8]
	texts   pgtype.FlatArray[string]
	blobs   pgtype.FlatArray[[]byte]
}

func (c *columnList) add(value driver.Value, count int) {
	switch value := value.(type) {
	case string:
		c.texts = appendOf(c.texts, value, count)
	case []byte:
		c.blobs = appendOf(c.blobs, value, count)
	case nil:
		c.numbers = appendOf(c.numbers, pgtype.Int8{}, count)
	default:
		c.numbers = appendOf(c.numbers, pgtype.Int8{Int64: value.(int64), Valid: true}, count)
	}
}

// appendOf appends to a list that will have count values.
func appendOf[T any](list []T, value T, count int) []T {
	if list == nil {
		list = make([]T, 0, count)
	}
	return append(list, value)
}

func (c *columnList) argument() (list pgtype.ArrayGetter, sqlType string) {
	switch {
	case c.texts != nil:
		return c.texts, "text"
	case c.blobs != nil:
		return c.blobs, "bytea"
	}
	return c.numbers, "bigint"
}
