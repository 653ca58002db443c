package delivery

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// app is an application that hands over tokens, and stores them in the clear so that a
// test can compare them with the files.
type app struct {
	*Deliveries[*sql.Tx]
	t        *testing.T
	db       *sql.DB
	database string
	dir      string
}

func eachApp(t *testing.T, run func(*testing.T, *app)) {
	testdb.Each(t, func(t *testing.T, database string) {
		a := openApp(t, database, filepath.Join(t.TempDir(), "private"))
		a.exec(a.Schema())
		a.exec(`CREATE TABLE tokens (mutation text, token text); CREATE TABLE receipts (mutation text)`)
		run(t, a)
	})
}

func openApp(t *testing.T, database, dir string) *app {
	db := testdb.Open(t, database)
	deliveries, err := New(Options[*sql.Tx]{
		Tables: `hand "over`, Key: [32]byte{1}, Update: Transactions(db),
		Acknowledged: func(ctx context.Context, tx *sql.Tx, d Delivery) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO receipts VALUES ($1)`, d.Mutation)
			return err
		},
	})
	testkit.Check(t, err)
	return &app{deliveries, t, db, database, dir}
}

func (a *app) exec(statement string, args ...any) {
	a.t.Helper()
	_, err := a.db.Exec(statement, args...)
	testkit.Check(a.t, err)
}

func (a *app) request(mutation string) Request[*sql.Tx] {
	return Request[*sql.Tx]{
		Mutation: mutation, Kind: "token", Dir: a.dir, Parameters: "for the agent",
		Draw: func(random io.Reader) (Secret, error) {
			token := make([]byte, 16)
			_, err := io.ReadFull(random, token)
			return Secret{ID: "agent", Value: hex.EncodeToString(token)}, err
		},
		Store: func(ctx context.Context, tx *sql.Tx, d Delivery, secret string) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO tokens VALUES ($1, $2)`, d.Mutation, secret)
			return err
		},
	}
}

func (a *app) issue(mutation string) (Delivery, error) {
	return a.Issue(a.t.Context(), a.request(mutation))
}

func (a *app) acknowledge(mutation string) (Delivery, error) {
	return a.Acknowledge(a.t.Context(), mutation, a.dir)
}

func (a *app) done(d Delivery, err error) Delivery {
	a.t.Helper()
	testkit.Check(a.t, err)
	return d
}

// fails returns a check that a call failed for a cause.
func (a *app) fails(cause error) func(Delivery, error) {
	return func(_ Delivery, err error) {
		a.t.Helper()
		if !errors.Is(err, cause) {
			a.t.Fatalf("got %v, want %v", err, cause)
		}
	}
}

type forbidden struct{ t *testing.T }

func (f forbidden) Read([]byte) (int, error) {
	f.t.Error("randomness was drawn")
	return 0, io.ErrUnexpectedEOF
}

func (a *app) forbidRandomness() { a.options.Random = forbidden{a.t} }
func (a *app) allowRandomness()  { a.options.Random = rand.Reader }

func (a *app) names() (names []string) {
	entries, err := os.ReadDir(a.dir)
	if !errors.Is(err, fs.ErrNotExist) {
		testkit.Check(a.t, err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (a *app) expectFiles(want ...string) {
	a.t.Helper()
	if got := a.names(); !slices.Equal(got, want) {
		a.t.Fatalf("the directory holds %q, want %q", got, want)
	}
}

func (a *app) secretIn(name string) string {
	a.t.Helper()
	content, err := os.ReadFile(filepath.Join(a.dir, name))
	testkit.Check(a.t, err)
	var read struct{ Secret string }
	testkit.Check(a.t, json.Unmarshal(content, &read))
	return read.Secret
}

// expectOnce checks that one token was stored, and how often it was acknowledged.
func (a *app) expectOnce(mutation, secret string, receipts int) {
	a.t.Helper()
	var tokens, got int
	var token string
	testkit.Check(a.t, a.db.QueryRow(`SELECT count(*), coalesce(max(token), ''), (SELECT count(*) FROM receipts WHERE mutation = $1)
		FROM tokens WHERE mutation = $1`, mutation).Scan(&tokens, &token, &got))
	if tokens != 1 || token != secret || got != receipts {
		a.t.Fatalf("%s has %d tokens (%q) and %d receipts, want one (%q) and %d", mutation, tokens, token, got, secret, receipts)
	}
}
