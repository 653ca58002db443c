package sourcing

import (
	"context"
	"crypto/rand"
	"runtime"
	"sync"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// ownBackends selects the connections of a site from postgresSite.
const ownBackends = "pg_stat_activity WHERE application_name = current_setting('application_name')"

// postgresSite is a site whose connections can be told from those of other tests.
func postgresSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return newSite(t, testdb.Postgres(t)+"&application_name="+rand.Text())
}

// inBackground starts work, whose error can be received.
func inBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

// until waits for a state that gives no signal.
func (s *site) until(reached func() bool) {
	s.t.Helper()
	for !reached() {
		testkit.Check(s.t, s.ctx.Err())
		runtime.Gosched()
	}
}

func (s *site) untilABackendWaitsForALock() {
	s.t.Helper()
	s.until(func() bool { return len(s.rows("SELECT pid FROM "+ownBackends+" AND wait_event_type = 'Lock'")) > 0 })
}

// lockTable keeps PostgreSQL from writing to a table, as CREATE INDEX does.
func (s *site) lockTable(name string) (unlock func()) {
	s.t.Helper()
	tx := testkit.Must(s.sql().BeginTx(s.ctx, nil))(s.t)
	testkit.Must(tx.ExecContext(s.ctx, "LOCK TABLE "+name+" IN SHARE MODE"))(s.t)
	return func() { testkit.Check(s.t, tx.Rollback()) }
}

// stop is a point at which another goroutine waits for the test, the first time only.
type stop struct {
	ctx              context.Context
	once             sync.Once
	reached, resumed chan struct{}
}

func (s *site) newStop() *stop {
	return &stop{ctx: s.ctx, reached: make(chan struct{}), resumed: make(chan struct{})}
}

func (p *stop) resume() { close(p.resumed) }

func (p *stop) wait() {
	p.once.Do(func() { close(p.reached) })
	select {
	case <-p.resumed:
	case <-p.ctx.Done():
	}
}

// watchedContext reports when a call first gets ready to wait.
type watchedContext struct {
	context.Context
	waiting func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.waiting()
	return c.Context.Done()
}

// crowd starts so many calls, and returns once each has come to its first wait.
func (s *site) crowd(size int, call func(ctx context.Context, n int) error) (calls []<-chan error) {
	s.t.Helper()
	waiting := make(chan struct{}, size)
	for n := range size {
		ctx := watchedContext{s.ctx, sync.OnceFunc(func() { waiting <- struct{}{} })}
		calls = append(calls, inBackground(func() error { return call(ctx, n) }))
	}
	for range size {
		receive(s, waiting)
	}
	return calls
}
