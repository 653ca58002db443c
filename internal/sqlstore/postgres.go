package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresCommitters = 4
)

type postgresDialect struct {
	config *pgx.ConnConfig
	db     *sql.DB
	// locks has connections of its own, so that holders cannot use up the pool
	// that their work needs.
	locks     *sql.DB
	connected atomic.Uint64
	// pooled is set if the connections lead to a pooler, such as PgBouncer.
	pooled bool
	server serverWatch
}

func (d *postgresDialect) name() goose.Dialect { return goose.DialectPostgres }
func (d *postgresDialect) where() string {
	return "the PostgreSQL database " + strconv.Quote(d.config.Database)
}
func (d *postgresDialect) pool() *sql.DB       { return d.db }
func (d *postgresDialect) newPool() *sql.DB    { return stdlib.OpenDB(*d.config) }
func (d *postgresDialect) forUpdate() string   { return " FOR UPDATE" }
func (d *postgresDialect) committers() int     { return postgresCommitters }
func (d *postgresDialect) connections() uint64 { return d.connected.Load() }
func (d *postgresDialect) close() error        { return errors.Join(d.db.Close(), d.locks.Close()) }

func (d *postgresDialect) reader() statements {
	if d.pooled {
		return pooledReader{direct{d.db}, d}
	}
	return direct{d.db}
}

// checkInPlace has nothing to do: a server that was replaced shows in connections.
func (d *postgresDialect) checkInPlace() error { return nil }

// scrub has nothing to do: dead rows and the WAL are beyond a client's reach.
func (d *postgresDialect) scrub(context.Context, []string) error { return nil }

func (d *postgresDialect) beginSnapshot() string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
}

// begin does not rely on the server's defaults: the head lock needs each statement
// to see the latest commit, and an acknowledged commit must be durable.
func (d *postgresDialect) begin(ctx context.Context) (*Tx, func(bool), error) {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return nil, nil, err
	}
	statements := &pipeline{conn: conn}
	statements.hold(nil, "BEGIN ISOLATION LEVEL READ COMMITTED", nil, nil)
	statements.hold(nil, "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'", nil, nil)
	if d.pooled {
		d.watchServer(statements)
	}
	return &Tx{Queries{d, statements}, conn}, func(ended bool) { releaseConn(conn, ended) }, nil
}

func (d *postgresDialect) setUp(ctx context.Context) error {
	var encoding string
	err := d.db.QueryRowContext(ctx, "SHOW server_encoding").Scan(&encoding)
	if err == nil && encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("its encoding is %s, which would change the bytes of records; use a UTF8 database", encoding)
	}
	return err
}

func (d *postgresDialect) hasTable(name string) string {
	return `SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = '` + name + `'`
}

// lock holds a transaction's advisory lock, which unlike a session's also works
// through a pooler.
func (d *postgresDialect) lock(ctx context.Context, name string, wait bool) (func(), error) {
	if wait && d.pooled {
		return d.pollLock(ctx, name)
	}
	conn, err := d.locks.Conn(ctx)
	if err != nil {
		return nil, err
	}
	unlock := func() {
		_, err := conn.ExecContext(context.WithoutCancel(ctx), "ROLLBACK")
		releaseConn(conn, err == nil)
	}
	const key = `hashtextextended('lethe/' || coalesce(current_schema(), '') || '/' || $1, 0)`
	query := `SELECT pg_try_advisory_xact_lock(` + key + `)`
	if wait {
		query = `SELECT true FROM pg_advisory_xact_lock(` + key + `)`
	}
	var taken bool
	if _, err = conn.ExecContext(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; "+withoutTimeouts); err == nil {
		err = conn.QueryRowContext(ctx, query, name).Scan(&taken)
	}
	if err == nil && !taken {
		err = ErrLocked
	} else if err == nil {
		// Until a plain statement follows, the last one's snapshot holds back every vacuum.
		_, err = conn.ExecContext(ctx, "SELECT 1")
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (d *postgresDialect) in(column, parameter string) string {
	return column + ` = ANY(` + parameter + `)`
}

// among looks each value up by itself. Given the list, the planner may search the
// index by the log alone and filter every row of it, and keep that plan. The inner
// SELECT hides the list's length, which would have every call planned anew.
func (d *postgresDialect) among(query, column, sqlType string) string {
	return `SELECT found.* FROM (SELECT DISTINCT unnest((SELECT $2::` + sqlType + `[]))) wanted(value),
		LATERAL (` + query + column + ` = wanted.value OFFSET 0) found`
}

func (d *postgresDialect) ints(values []int64) any   { return values }
func (d *postgresDialect) texts(values []string) any { return values }

func (d *postgresDialect) probe(probes []Probe) (string, []any) {
	var columns [4][]int64
	for _, probe := range probes {
		for i, value := range [...]int64{probe.Time, probe.ID, probe.PartyFrom, probe.PartyTo} {
			columns[i] = append(columns[i], value)
		}
	}
	// OFFSET 0 keeps the planner from joining by a scan of the whole table.
	return `SELECT e.place FROM unnest((SELECT $2::bigint[]), (SELECT $3::bigint[]),
		(SELECT $4::bigint[]), (SELECT $5::bigint[])) p(t, id, lo, hi),
		LATERAL (SELECT place FROM lethe_events WHERE log = $1 AND event_time = p.t AND id_hash = p.id
		         AND party_hash BETWEEN p.lo AND p.hi OFFSET 0) e`, []any{columns[0], columns[1], columns[2], columns[3]}
}

func (d *postgresDialect) zeros(column string) string {
	return "decode(repeat('00', length(" + column + ")), 'hex')"
}

func (d *postgresDialect) rolledBack(err error) bool {
	if _, unsent := errors.AsType[pgx.ErrPreprocessingBatch](err); unsent {
		return true
	}
	failure, answered := errors.AsType[*pgconn.PgError](err)
	// Class 08 is a pooler's report that it lost the server, perhaps after the commit.
	return answered && failure.SeverityUnlocalized == "ERROR" && !strings.HasPrefix(failure.Code, "08")
}

func (d *postgresDialect) explain(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		if failure.Detail, failure.Where = "", ""; strings.HasPrefix(failure.Code, "22") {
			failure.Message = "a value does not fit its type" // the server's own message quotes it
		}
	} else if unsent, ok := errors.AsType[pgx.ErrPreprocessingBatch](err); ok && isUnfit(unsent) {
		return errors.New("a statement's arguments do not fit its parameters")
	}
	return err
}
