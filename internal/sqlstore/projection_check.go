package sqlstore

import (
	"context"
	"iter"

	"github.com/lethe/lethe/internal/projection"
)

// ProjectionRow is the columns that repeat parts of a stored declaration.
type ProjectionRow struct {
	Name    string
	Version int
}

// ProjectionRows returns those of every projection, by name.
func (q Queries) ProjectionRows(ctx context.Context) ([]ProjectionRow, error) {
	return q.collect(ctx, func(r *ProjectionRow) []any { return []any{&r.Name, &r.Version} }, `SELECT name, version FROM lethe_projections ORDER BY name`)
}

// CountUndeclaredCursors counts a log's cursors whose projection has no declaration.
func (q Queries) CountUndeclaredCursors(ctx context.Context, log LogNumber) (int64, error) {
	return q.number(ctx, `SELECT count(*) FROM lethe_cursors WHERE log = $1 AND projection NOT IN (SELECT name FROM lethe_projections)`, int64(log))
}

// LiveRows yields rows of a projection's table.
func (q Queries) LiveRows(ctx context.Context, table projection.Table, rows Rows) iter.Seq2[[]projection.Cell, error] {
	return q.cells(ctx, table, " WHERE "+rows.condition())
}
