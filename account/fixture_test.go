package account_test

import (
	"database/sql"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/admission"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

var writer = account.Spec{Name: "billing", Role: account.Writer}

// site is the parts of one store. Its clock starts at the real time, which is what a
// migration goes by.
type site struct {
	t             *testing.T
	dir, database string
	db            *sql.DB
	micros        atomic.Int64
}

func (s *site) advance(by time.Duration) { s.micros.Add(by.Microseconds()) }

// process is the store as one process has it open.
type process struct {
	*site
	*account.Accounts
	store *lethe.Store
	log   *lethe.Log
}

func each(t *testing.T, run func(*testing.T, *process)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		s := &site{t: t, dir: t.TempDir(), database: database}
		s.micros.Store(time.Now().UnixMicro())
		p := s.open(account.Options{})
		s.db = testdb.Open(t, database)
		run(t, p)
	})
}

func (s *site) open(options account.Options) *process {
	s.t.Helper()
	store, err := lethe.Open(s.t.Context(), s.options())
	testkit.Check(s.t, err)
	s.t.Cleanup(func() { testkit.Check(s.t, store.Close()) })
	p := &process{site: s, store: store}
	p.log, err = store.CreateLog(s.t.Context(), "default")
	testkit.Check(s.t, err)
	p.Accounts, err = account.New(store, options)
	testkit.Check(s.t, err)
	return p
}

func (p *process) restart() *process {
	p.t.Helper()
	testkit.Check(p.t, p.store.Close())
	return p.open(account.Options{})
}

func (p *process) create(spec account.Spec) (account.Account, string) {
	p.t.Helper()
	made, key, err := p.Create(p.t.Context(), p.log, spec)
	testkit.Check(p.t, err)
	return made, key
}

// cycle creates and deletes so many accounts.
func (p *process) cycle(count int) {
	p.t.Helper()
	for range count {
		made, _ := p.create(writer)
		_, err := p.Delete(p.t.Context(), p.log, made.ID)
		testkit.Check(p.t, err)
	}
}

// wantRefusal returns how long it is told to wait.
func (p *process) wantRefusal() time.Duration {
	p.t.Helper()
	_, key, err := p.Create(p.t.Context(), p.log, writer)
	refused, ok := errors.AsType[*admission.RefusedError](err)
	if !ok || key != "" {
		p.t.Fatalf("got the error %v and a key of %d bytes, want a refusal", err, len(key))
	}
	return refused.RetryAfter
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(statement, args...)
	testkit.Check(s.t, err)
}

func (s *site) wantRows(from string, want int) {
	s.t.Helper()
	var count int
	if testkit.Check(s.t, s.db.QueryRow("SELECT count(*) FROM "+from).Scan(&count)); count != want {
		s.t.Errorf("%s has %d rows, want %d", from, count, want)
	}
}
