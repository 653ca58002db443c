package delivery

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAnAcknowledgedMutationDrawsNothingAndLeavesNoFile(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		issued := a.done(a.issue("m"))
		secret := a.secretIn("m.ready.json")
		ready, err := os.ReadFile(issued.File)
		testkit.Check(t, err)
		a.forbidRandomness()
		if again := a.done(a.issue("m")); again != issued || issued.State != Issued {
			t.Fatalf("a repeat gave %+v after %+v", again, issued)
		}
		first := a.done(a.acknowledge("m"))
		if first.State != Acknowledged || first.File != "" || first.Digest != issued.Digest {
			t.Fatalf("acknowledged as %+v", first)
		}
		// A file that a backup of the directory brings back goes again.
		testkit.Check(t, os.WriteFile(issued.File, ready, 0o600))
		repeat := func() {
			t.Helper()
			if a.done(a.issue("m")) != first || a.done(a.acknowledge("m")) != first {
				t.Fatal("a repeat gave another answer")
			}
		}
		repeat()
		testkit.Check(t, os.Remove(a.dir)) // it is empty
		repeat()
		if _, err := os.Stat(a.dir); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a repeat made the directory again: %v", err)
		}
		a.expectOnce("m", secret, 1)
	})
}

func TestTheSameIDWithOtherParametersIsAConflict(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		other := filepath.Join(t.TempDir(), "other")
		conflicts := func(changes ...func(*Request[*sql.Tx])) {
			t.Helper()
			before := a.names()
			for _, change := range append(changes,
				func(r *Request[*sql.Tx]) { r.Kind = "code" },
				func(r *Request[*sql.Tx]) { r.Parameters = "for another" },
				func(r *Request[*sql.Tx]) { r.Lifetime = time.Hour },
			) {
				request := a.request("m")
				change(&request)
				a.fails(ErrConflict)(a.Issue(t.Context(), request))
				a.expectFiles(before...)
			}
		}
		failing := a.request("m")
		failing.Store = func(context.Context, *sql.Tx, Delivery, string) error { return errCrash }
		a.fails(errCrash)(a.Issue(t.Context(), failing))
		a.forbidRandomness()
		conflicts()
		for _, step := range []func(string) (Delivery, error){a.issue, a.acknowledge} {
			a.done(step("m"))
			conflicts(func(r *Request[*sql.Tx]) { r.Dir = other })
			a.fails(ErrConflict)(a.Acknowledge(t.Context(), "m", other))
		}
		if _, err := os.Stat(other); err == nil {
			t.Fatal("a conflict made a directory")
		}
	})
}

func TestALostSecretIsNeverMadeAgain(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		file := a.done(a.issue("m")).File
		a.forbidRandomness()
		for _, path := range []string{file, a.dir} {
			testkit.Check(t, os.Remove(path))
			a.fails(ErrLost)(a.issue("m"))
			a.fails(ErrLost)(a.acknowledge("m"))
			a.fails(ErrUnknown)(a.acknowledge("other"))
			a.expectFiles()
		}
	})
}

func TestOnlyAReadySecretCanBeAcknowledged(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		testkit.Check(t, os.Rename(a.done(a.issue("m")).File, filepath.Join(a.dir, "m.pending.json")))
		if _, err := a.acknowledge("m"); err == nil || !strings.Contains(err.Error(), "not ready") {
			t.Fatalf("got %v", err)
		}
		a.expectOnce("m", a.secretIn("m.pending.json"), 0)
	})
}

func TestARefusalLeavesNoFileAndFreesTheID(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		request := a.request("m")
		request.Parameters = "too much"
		request.Store = func(context.Context, *sql.Tx, Delivery, string) error { return fmt.Errorf("%w: no", ErrRefused) }
		a.fails(ErrRefused)(a.Issue(t.Context(), request))
		a.expectFiles()
		a.done(a.issue("m"))
	})
}

func TestTheTablesHoldNothingSensitiveAndStillMatchTheSecret(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		request := a.request("m")
		request.Store, request.Lifetime = nil, time.Hour
		issued := a.done(a.Issue(t.Context(), request))
		secret := a.secretIn("m.ready.json")
		acknowledged := a.done(a.acknowledge("m"))
		dump := testdb.Dump(t, a.database)
		if !bytes.Contains(dump, []byte(issued.Digest)) || issued.ExpiresAt.Sub(issued.IssuedAt) != time.Hour {
			t.Fatalf("%+v is not what was stored", issued)
		}
		for _, text := range []string{secret, request.Parameters, a.dir} {
			if bytes.Contains(dump, []byte(text)) {
				t.Errorf("the database holds %q", text)
			}
		}
		if got := a.done(a.Match(t.Context(), a.db, "m", secret)); got != acknowledged {
			t.Fatalf("matched %+v", got)
		}
		a.fails(ErrUnknown)(a.Match(t.Context(), a.db, "m", secret+"0"))
		a.fails(ErrUnknown)(a.Match(t.Context(), a.db, "\x00", secret))
	})
}

func TestFilesThatNoCrashLeavesAreRefusedAndKept(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		path := a.done(a.issue("m")).File
		secret := a.secretIn("m.ready.json")
		good, err := os.ReadFile(path)
		testkit.Check(t, err)
		a.forbidRandomness()
		refused := func(mutation string) {
			t.Helper()
			before := a.names()
			for _, call := range []func(string) (Delivery, error){a.issue, a.acknowledge} {
				if _, err := call(mutation); !errors.Is(err, ErrDamaged) || strings.Contains(err.Error(), secret) {
					t.Fatalf("got %v", err)
				}
			}
			a.expectFiles(before...)
		}
		for _, bad := range []string{"", string(good[:len(good)/2]), strings.Replace(string(good), secret, "chosen", 1)} {
			testkit.Check(t, os.WriteFile(path, []byte(bad), 0o600))
			refused("m")
		}
		testkit.Check(t, os.WriteFile(path, good, 0o600))
		for _, name := range []string{"n.pending.json", "m.pending.json", "m.acknowledged.json"} {
			testkit.Check(t, os.WriteFile(filepath.Join(a.dir, name), good, 0o600))
			refused(name[:1])
			testkit.Check(t, os.Remove(filepath.Join(a.dir, name)))
		}
		a.exec(`DELETE FROM ` + a.ledger.Sources) // as a restore would
		refused("m")
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		type request = Request[*sql.Tx]
		drawing := func(secret Secret) func(*request) {
			return func(r *request) { r.Draw = func(io.Reader) (Secret, error) { return secret, nil } }
		}
		for _, test := range []struct {
			want   string
			change func(*request)
		}{
			{"mutation id", func(r *request) { r.Mutation = "../m" }},
			{"mutation id", func(r *request) { r.Mutation = strings.Repeat("m", 65) }},
			{"kind", func(r *request) { r.Kind = "" }},
			{"directory", func(r *request) { r.Dir = "" }},
			{"lifetime", func(r *request) { r.Lifetime = -time.Hour }},
			{"Draw", func(r *request) { r.Draw = nil }},
			{"UTF-8", drawing(Secret{Value: "\xff"})},
			{"65536", drawing(Secret{Value: strings.Repeat("s", maxSecretBytes+1)})},
			{"secret's id", drawing(Secret{ID: "a@b", Value: "s"})},
		} {
			r := a.request("m")
			test.change(&r)
			if _, err := a.Issue(t.Context(), r); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want it to name the %s", err, test.want)
			}
			a.expectFiles()
		}
		largest := a.request(strings.Repeat("m", 64))
		drawing(Secret{Value: strings.Repeat("<", maxSecretBytes)})(&largest)
		a.done(a.Issue(t.Context(), largest))
		a.done(a.acknowledge(largest.Mutation))

		for _, options := range []Options[*sql.Tx]{
			{Tables: "t", Update: a.options.Update},
			{Tables: "t", Key: [32]byte{1}},
			{Tables: strings.Repeat("t", 47), Key: [32]byte{1}, Update: a.options.Update},
		} {
			if _, err := New(options); err == nil {
				t.Errorf("%+v was accepted", options)
			}
		}
	})
}
