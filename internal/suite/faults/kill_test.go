package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// roundsForEachStore keeps the checks short, since each reads the whole history.
const roundsForEachStore = 6

// commandMix is what the programs can do.
var commandMix = []harness.Op{
	harness.Append, harness.AppendAgain, harness.Erase, harness.Erase, harness.Prune, harness.Prune, harness.Expire,
	harness.Rebuild, harness.Rotate, harness.Search, harness.Compact,
}

func TestKilledProgramsKeepEveryPromise(t *testing.T) {
	testkit.Program(t, "cmd/lethe-gc")
	binaries := filepath.Dir(testkit.Program(t, "cmd/lethe"))
	for kind, newDatabase := range map[string]func(testing.TB) string{"sqlite": testdb.SQLite, "postgres": testdb.Postgres} {
		t.Run(kind, func(t *testing.T) {
			seed, wanted := harness.Seed(t), harness.Setting(t, "KILLS", 16)/2
			k := &killer{binaries: binaries, random: rand.New(rand.NewPCG(seed, 0)), took: map[string]time.Duration{}, kills: map[string]int{}}
			for n, more := uint64(0), true; more && k.total() < wanted; n++ {
				more = false
				t.Run(fmt.Sprint("store ", n), func(t *testing.T) {
					config := harness.Config{Seed: seed<<32 + n, Store: lethe.Options{Database: newDatabase(t)}, WithoutProjection: n%2 == 1}
					c := commands{k, harness.New(t, config)}
					key := c.newKey(t)
					for round := 0; round < roundsForEachStore && k.total() < wanted; round++ {
						c.killCommands(t)
						c.killServer(t, key)
					}
					more = true
				})
			}
			t.Logf("%d kills: %v", k.total(), k.kills)
		})
	}
}

func (c commands) newKey(t *testing.T) string {
	replica := c.store.MustOpen()
	accounts, err := account.New(replica.Store, account.Options{})
	testkit.Check(t, err)
	own, err := replica.Store.OwnLog(t.Context())
	testkit.Check(t, err)
	_, key, err := accounts.Create(t.Context(), own, account.Spec{Name: "load", Role: account.Admin, AllLogs: true})
	testkit.Check(t, errors.Join(err, replica.Close()))
	return key
}

// killCommands has a replica live through the kills, and go on working.
func (c commands) killCommands(t *testing.T) {
	survivor := c.store.MustOpen()
	testkit.Check(t, c.store.Do(t.Context(), survivor, harness.Append, harness.Deliver))
	expectOnlyKills(t, c.store.Load(t.Context(), harness.Load{Workers: 2, Steps: 6, Mix: commandMix}, c))
	// It cannot follow if it has missed one rotation, and the next was killed.
	if err := errors.Join(c.store.Do(t.Context(), survivor, harness.Search, harness.Erase), survivor.Close()); !errors.Is(err, lethe.ErrWrongMasterKey) {
		testkit.Check(t, err)
	}
	c.store.MustHold("after kills of commands")
}

func (c commands) killServer(t *testing.T, key string) {
	s := c.serve(t, key)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	mix := []harness.Op{harness.Append, harness.Append, harness.Append, harness.AppendAgain, harness.Erase}
	expectOnlyKills(t, c.store.Load(ctx, harness.Load{Workers: 4, Mix: mix, During: func() {
		<-s.answered
		time.Sleep(c.moment(100 * time.Millisecond))
		testkit.Check(t, s.process.Process.Kill())
		_ = s.process.Wait()
		c.kills["serve"]++
	}}, s))
	c.store.MustHold("after a kill of the server")
}

// expectOnlyKills allows for a command that starts with the old key as a rotation ends, and
// for a killed rotation whose lock PostgreSQL has yet to let go of.
func expectOnlyKills(t *testing.T, failures []error) {
	t.Helper()
	for _, err := range failures {
		if text := err.Error(); !errors.Is(err, errKilled) && !strings.Contains(text, lethe.ErrWrongMasterKey.Error()) && !strings.Contains(text, "is under way") {
			t.Errorf("a program that was not killed has failed: %v", err)
		}
	}
}
