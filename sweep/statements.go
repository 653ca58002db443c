package sweep

import (
	"context"
	"database/sql"

	"github.com/lethe/lethe/internal/appdb"
)

func (t *target) prepared(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = t.statements[query]; statement == nil {
		if statement, err = t.DB.PrepareContext(ctx, query); err == nil {
			t.statements[query] = statement
		}
	}
	return statement, err
}

func (t *target) closeStatements() {
	for _, statement := range t.statements {
		_ = statement.Close()
	}
	clear(t.statements)
}

// repeatedQuery is query, for one that a pass makes many times.
func (t *target) repeatedQuery(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	if t.postgres || t.DB == nil {
		return t.query(ctx, query, args, each)
	}
	statement, err := t.prepared(ctx, query)
	if err != nil {
		return err
	}
	return t.reading(ctx, func() error { return appdb.EachRow(ctx, preparedQuery{statement}, query, args, each) })
}

// preparedQuery answers the one query that it was prepared from.
type preparedQuery struct{ statement *sql.Stmt }

func (p preparedQuery) QueryContext(ctx context.Context, _ string, args ...any) (*sql.Rows, error) {
	return p.statement.QueryContext(ctx, args...)
}
