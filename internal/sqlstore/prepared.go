package sqlstore

import (
	"context"
	"database/sql"
	"sync"
)

// maxPrepared bounds the statements kept, in case a projection makes up its SQL.
const maxPrepared = 512

type preparer interface {
	runner
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// prepared compiles each of the engine's statements once, which the SQLite driver
// does not do by itself. They are all short, so they run to their end: to watch a
// context the driver would start a goroutine for each.
type prepared struct {
	on preparer

	mu      sync.Mutex
	byQuery map[string]*sql.Stmt
}

func newPrepared(on preparer) *prepared { return &prepared{on: on, byQuery: map[string]*sql.Stmt{}} }

// statement returns nil for one that is not kept.
func (p *prepared) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if statement := p.byQuery[query]; statement != nil || len(p.byQuery) == maxPrepared {
		return statement, nil
	}
	statement, err := p.on.PrepareContext(context.Background(), query)
	if err == nil {
		p.byQuery[query] = statement
	}
	return statement, err
}

func (p *prepared) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	if statement == nil {
		return p.on.ExecContext(context.Background(), query, args...)
	}
	return statement.ExecContext(context.Background(), args...)
}

func (p *prepared) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	if statement == nil {
		return p.on.QueryContext(context.Background(), query, args...)
	}
	return statement.QueryContext(context.Background(), args...)
}

func (p *prepared) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, statement := range p.byQuery {
		_ = statement.Close()
	}
	clear(p.byQuery)
}
