package released

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/cli/owner"
	"github.com/lethe/lethe/internal/testkit"
)

// privateDir is where secrets are delivered. Deliveries keep a digest of the directory's
// absolute path, so it is spelled the same on every machine, and leads to the site's own.
const privateDir = "/proc/self/cwd/private"

// site is a store in a temporary directory, on a clock that only the test moves.
type site struct {
	t             *testing.T
	ctx           context.Context
	database, dir string
	facts         facts
	clock         atomic.Int64
	store         *lethe.Store
}

func newSite(t *testing.T, database string, known facts) *site {
	s := &site{t: t, ctx: t.Context(), database: database, dir: t.TempDir(), facts: known}
	t.Chdir(s.dir)
	testkit.Check(t, os.Mkdir(privateDir, 0o700))
	s.setClock(known.Now)
	return s
}

func (s *site) now() time.Time        { return time.UnixMicro(s.clock.Load()).UTC() }
func (s *site) setClock(at time.Time) { s.clock.Store(at.UnixMicro()) }

func (s *site) options() lethe.Options {
	return account.With(forward.With(directory.With(lethe.Options{Dir: s.dir, Database: s.database, Now: s.now, Projections: []lethe.Projection{rooms}})))
}

func (s *site) open(changes ...func(*lethe.Options)) {
	s.t.Helper()
	options := s.options()
	for _, change := range changes {
		change(&options)
	}
	store := testkit.Must(lethe.Open(s.ctx, options))(s.t)
	s.t.Cleanup(func() { _ = store.Close() })
	s.store = store
}

func (s *site) log(name string) *lethe.Log {
	s.t.Helper()
	return testkit.Must(s.store.Log(s.ctx, name))(s.t)
}

func (s *site) append(log string, events ...lethe.Event) lethe.Appended {
	s.t.Helper()
	return testkit.Must(s.log(log).Append(s.ctx, events...))(s.t)
}

func (s *site) search(log, query string) (events []lethe.StoredEvent) {
	s.t.Helper()
	for event, err := range s.log(log).Search(s.ctx, lethe.Query{Text: query, OldestFirst: true}) {
		testkit.Check(s.t, err)
		events = append(events, event)
	}
	return events
}

func (s *site) erase(log string, person lethe.Party, want lethe.ReceiptState) lethe.Receipt {
	s.t.Helper()
	receipt := testkit.Must(s.log(log).Erase(s.ctx, who(person), "on request"))(s.t)
	testkit.Equal(s.t, "the erasure of "+person.ID, receipt.State, want)
	return receipt
}

func (s *site) users() *directory.Directory { return directory.Of(s.log(hotel)) }

func (s *site) accounts() *account.Accounts {
	return testkit.Must(account.New(s.store, account.Options{}))(s.t)
}

func (s *site) owner() *owner.Owner {
	return testkit.Must(owner.New(s.store, testkit.Must(s.store.OwnLog(s.ctx))(s.t), nil))(s.t)
}

func (s *site) forwarder() *forward.Forwarder {
	return forward.New(s.store, forward.Options{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
}

// collect runs both shapes of lethe-gc's command, each of which has a code to shrink.
func (s *site) collect() (outcomes []gc.Outcome) {
	o := s.owner()
	options := gc.Options[*lethe.Tx]{
		Deliveries: o.Options, Policy: gc.Policy{Replay: gc.MinPeriod, Audit: gc.MinPeriod}, End: o.End,
		Record: func(ctx context.Context, tx *lethe.Tx, tombstone gc.Tombstone) error {
			return tx.RecordActivity(ctx, lethe.Activity{Name: "delivery.collected", Data: testkit.Must(json.Marshal(tombstone))(s.t)})
		},
	}
	code := testkit.Must(o.Lookup(s.ctx, s.store.DB(), "code-1"))(s.t)
	for _, command := range []gc.Command{
		{Version: 1, Mutation: "gc-one", One: &gc.One{Mutation: code.Mutation, Kind: code.Kind, Digest: code.Digest}},
		{Version: 1, Mutation: "gc-page", Page: &gc.Page{After: "code-1", Limit: 1}},
	} {
		for _, result := range testkit.Must(gc.Run(s.ctx, options, command, privateDir))(s.t).Results {
			outcomes = append(outcomes, result.Outcome)
		}
	}
	return outcomes
}

// checkHealth runs verify, with the key that each log began with, and doctor.
func (s *site) checkHealth() {
	s.t.Helper()
	for name, key := range s.facts.PublicKeys {
		report := testkit.Must(s.log(name).Verify(s.ctx, lethe.VerifyOptions{PublicKey: key}))(s.t)
		if !report.OK {
			s.t.Errorf("log %s does not verify: %+v", name, report)
		}
		if health := testkit.Must(s.log(name).Doctor(s.ctx, lethe.DoctorOptions{}))(s.t); !health.OK {
			s.t.Errorf("log %s is not healthy: %+v", name, health.Findings)
		}
	}
}
