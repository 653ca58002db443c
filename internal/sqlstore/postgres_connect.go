package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lethe/lethe/internal/model"
)

const (
	connectTimeout = 15 * time.Second
	statementGrace = 500 * time.Millisecond
	pooledLockPoll = 500 * time.Millisecond
)

// sessionSettings apply unless the operator has set them. By default, the locks of a client whose
// machine has vanished would stay for over two hours, and not a minute. And with stale
// statistics, the server would spend 40 ms compiling a query that reads one page of events.
const sessionSettings = `SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES ('jit', 'off'), ('tcp_keepalives_idle', '30'),
	('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')) AS w(name, wanted) USING (name) WHERE source = 'default'`

// withoutTimeouts is for a transaction that lasts as long as the work that it serves.
// transaction_timeout came with PostgreSQL 17.
const withoutTimeouts = `SET LOCAL idle_in_transaction_session_timeout = 0;
	SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0'`

var errPooler = errors.New("the connection leads to a pooler")

func openPostgres(ctx context.Context, location string, options Options) (*postgresDialect, error) {
	config, err := pgx.ParseConfig(location)
	if err != nil {
		// The library's message repeats the URL, and a broken one may show its password.
		return nil, model.Invalidf("the database URL is not valid: write postgres://user:password@host:5432/name, with special characters percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// Cutting a statement off costs its connection, and a new one ends every scope. So
	// one whose caller has gone, as HTTP clients do all the time, may still finish.
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn(), DeadlineDelay: statementGrace}
	}
	// Of several hosts the driver would take the first that answers, even a standby.
	if config.ValidateConnect == nil && (!options.ReadOnly || hasSeveralHosts(config)) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	d, err := connectPostgres(ctx, config, false)
	if errors.Is(err, errPooler) {
		// The next transaction may run on a connection that lacks a named statement.
		if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
			config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		d, err = connectPostgres(ctx, config, true)
	}
	return d, err
}

func hasSeveralHosts(config *pgx.ConnConfig) bool {
	for _, other := range config.Fallbacks {
		if other.Host != config.Host || other.Port != config.Port {
			return true
		}
	}
	return false
}

func connectPostgres(ctx context.Context, config *pgx.ConnConfig, pooled bool) (*postgresDialect, error) {
	d := &postgresDialect{config: config, pooled: pooled}
	d.locks = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(d.greet))
	d.locks.SetMaxIdleConns(0)
	d.db = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		d.connected.Add(1)
		return d.greet(ctx, conn)
	}))
	d.db.SetMaxOpenConns(maxConnections)
	d.db.SetMaxIdleConns(maxConnections)
	if err := d.db.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to PostgreSQL: %w", err), d.close())
	}
	return d, nil
}

// greet sets up a connection that should lead straight to the server. A pooler is known by
// its process id, which it has to make up.
func (d *postgresDialect) greet(ctx context.Context, conn *pgx.Conn) error {
	if d.pooled {
		return nil
	}
	direct := "pg_backend_pid() = " + strconv.FormatUint(uint64(conn.PgConn().PID()), 10)
	results, err := conn.PgConn().Exec(ctx, "SELECT 1 WHERE "+direct+"; "+sessionSettings+" AND "+direct).ReadAll()
	if err == nil && len(results[0].Rows) == 0 {
		err = errPooler
	}
	if err != nil {
		_ = conn.Close(ctx)
	}
	return err
}

// pollLock waits for a lock outside the pooler. Those who waited inside could take up all
// its connections, and the holder needs a second one.
func (d *postgresDialect) pollLock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		if unlock, err = d.lock(ctx, name, false); !errors.Is(err, ErrLocked) {
			return unlock, err
		}
		select {
		case <-time.After(rand.N(pooledLockPoll)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// serverWatch tells when the server behind a pooler has been replaced, which ends no connection.
type serverWatch struct {
	mu      sync.Mutex
	started time.Time
}

// watchServer counts another server as a new connection, before the next statement's rows are read.
func (d *postgresDialect) watchServer(p *pipeline) {
	p.hold(nil, "SELECT pg_postmaster_start_time()", nil, func(row model.Row) error {
		var started time.Time
		err := row.Scan(&started)
		d.server.mu.Lock()
		defer d.server.mu.Unlock()
		if !started.Equal(d.server.started) {
			d.server.started = started
			d.connected.Add(1)
		}
		return err
	})
}

// pooledReader asks which server it is in the same round trip as each query, and so of the same server.
type pooledReader struct {
	direct
	dialect *postgresDialect
}

func (r pooledReader) later(ctx context.Context, query string, args []any, each func(model.Row) error) error {
	return r.query(ctx, nil, query, args, each)
}

func (r pooledReader) query(ctx context.Context, blame Blame, query string, args []any, each func(model.Row) error) error {
	conn, err := r.dialect.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	statements := &pipeline{conn: conn, began: true}
	r.dialect.watchServer(statements)
	return statements.query(ctx, blame, query, args, each)
}
