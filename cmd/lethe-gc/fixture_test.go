package main

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/cli/owner"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const day = 24 * time.Hour

// install is a store whose clock starts two years ago, and moves only between calls.
type install struct {
	*owner.Owner
	t                   *testing.T
	data, database, dir string
	now                 time.Time
	random              io.Reader
	store               *lethe.Store
	log                 *lethe.Log
	accounts            *account.Accounts
	db                  *sql.DB
	commands            int
}

func eachInstall(t *testing.T, test func(*testing.T, *install)) {
	testdb.Each(t, func(t *testing.T, database string) {
		i := &install{t: t, data: t.TempDir(), database: database, dir: filepath.Join(t.TempDir(), "private"), random: rand.Reader}
		i.now = time.Now().Add(-2 * 365 * day).Truncate(time.Second)
		options := lethe.Options{Dir: i.data, Database: database, Now: i.clock}
		made, err := lethe.Open(t.Context(), options)
		testkit.Check(t, err)
		_, err = made.OwnLog(t.Context())
		testkit.Check(t, errors.Join(err, made.Close()))
		i.store, i.log, err = lethe.OpenOwnLog(t.Context(), options)
		testkit.Check(t, err)
		t.Cleanup(func() { testkit.Check(t, i.store.Close()) })
		i.accounts, err = account.New(i.store, account.Options{})
		testkit.Check(t, err)
		i.Owner, err = owner.New(i.store, i.log, i)
		testkit.Check(t, err)
		i.db = i.store.DB()
		test(t, i)
	})
}

func (i *install) clock() time.Time      { return i.now }
func (i *install) wait(by time.Duration) { i.now = i.now.Add(by) }

// Read fails the test once random is nil.
func (i *install) Read(into []byte) (int, error) {
	if i.random == nil {
		i.t.Error("randomness was drawn")
		return 0, io.ErrUnexpectedEOF
	}
	return i.random.Read(into)
}

func (i *install) exec(statement string) {
	i.t.Helper()
	_, err := i.db.Exec(statement)
	testkit.Check(i.t, err)
}

func (i *install) done(d delivery.Delivery, err error) delivery.Delivery {
	i.t.Helper()
	testkit.Check(i.t, err)
	return d
}

func (i *install) request(mutation string, lifetime time.Duration) owner.Request {
	return owner.Request{Mutation: mutation, Dir: i.dir, Lifetime: lifetime}
}

func (i *install) provision(mutation string, lifetime time.Duration) (delivery.Delivery, error) {
	return i.Provision(i.t.Context(), i.accounts, i.request(mutation, lifetime))
}

func (i *install) challenge(mutation string) (delivery.Delivery, error) {
	return i.Challenge(i.t.Context(), i.request(mutation, owner.DefaultCodeLifetime))
}

func (i *install) claim(mutation, code string) (delivery.Delivery, error) {
	return i.Claim(i.t.Context(), i.accounts, i.request(mutation, 0), code)
}

// received is a delivery with its secret.
type received struct {
	delivery.Delivery
	secret string
}

func (i *install) read(d delivery.Delivery, err error) received {
	i.t.Helper()
	testkit.Check(i.t, err)
	content, err := os.ReadFile(d.File)
	testkit.Check(i.t, err)
	var file struct{ Secret string }
	testkit.Check(i.t, json.Unmarshal(content, &file))
	return received{d, file.Secret}
}

// receive reads a secret and acknowledges it.
func (i *install) receive(d delivery.Delivery, err error) received {
	i.t.Helper()
	r := i.read(d, err)
	r.Delivery = i.done(i.Acknowledge(i.t.Context(), d.Mutation, i.dir))
	return r
}

func (i *install) revoke(r received) {
	i.t.Helper()
	_, err := i.accounts.Revoke(i.t.Context(), i.log, r.ID)
	testkit.Check(i.t, err)
}

// args are those of a run on one delivery, with a new id and both periods at 30 days.
func (i *install) args(r received) []string {
	i.commands++
	path := filepath.Join(i.t.TempDir(), "command.json")
	testkit.Check(i.t, os.WriteFile(path, fmt.Appendf(nil, `{"version":1,"mutation":"gc-%d","delivery":{"mutation":%q,"kind":%q,"digest":%q}}`,
		i.commands, r.Mutation, r.Kind, r.Digest), 0o600))
	return []string{"--data", i.data, "--database", i.database, "--dir", i.dir, "--replay-period", "30d", "--audit-period", "30d", path}
}

// expect runs the program by the install's clock.
func (i *install) expect(r received, want gc.Outcome) gc.Result {
	i.t.Helper()
	var stdout, stderr bytes.Buffer
	code := run(i.t.Context(), i.args(r), &stdout, &stderr, i.clock)
	var report gc.Report
	if err := json.Unmarshal(stdout.Bytes(), &report); err != nil || report.Results[0].Outcome != want || (code == 0) != (want == gc.Collected) {
		i.t.Fatalf("%s: exit %d, want %s\n%s%s", r.Mutation, code, want, &stdout, &stderr)
	}
	return report.Results[0]
}

func (i *install) expectWait(r received, until time.Time) {
	i.t.Helper()
	if got := i.expect(r, gc.Waiting).Until; !got.Equal(until) {
		i.t.Fatalf("%s waits until %v, want %v", r.Mutation, got, until)
	}
}
