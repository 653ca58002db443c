package evidence

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
	"github.com/lethe/lethe/witness"
)

// witnessFindings returns the severities and codes of the doctor's findings about witnesses.
func (f *fixture) witnessFindings() (codes string) {
	for _, finding := range testkit.Must(f.log.Doctor(f.t.Context(), lethe.DoctorOptions{}))(f.t).Findings {
		if strings.HasPrefix(finding.Code, "witness") {
			codes += fmt.Sprint(finding.Severity, " ", finding.Code)
		}
	}
	return codes
}

func (f *fixture) verify() lethe.Report {
	return testkit.Must(f.log.Verify(f.t.Context(), f.trust))(f.t)
}

func TestAWitnessCosignsAndRefusesAFork(t *testing.T) {
	t.Parallel()
	server := testserver.StartWitness(t, "witness.example")
	f := newFixture(t, "", testkit.Must(witness.New(server.Key, server.URL))(t))
	f.trust.Witnesses = []string{server.Key}
	f.add(2, "login", ana)
	f.checkpoint()
	testkit.Equal(t, "an unknown log", f.witnessFindings(), "warning witness_refuses")
	fails(t, f.verify(), "has cosigned no checkpoint")
	server.Admit(t, f.trust.PublicKey)
	twin := f.clone() // Close has the checkpoint cosigned
	testkit.Equal(t, "cosigned", passes(t, f.verify()).Cosigned[0].Events, 2)

	f.add(2, "paid", nil)
	f.checkpoint()
	testkit.Equal(t, "a witness that is up to date", f.witnessFindings(), "")
	testkit.Equal(t, "in a bundle", passes(t, verify(t, f.bundle(lethe.BundleOptions{Last: 1}), f.trust)).Cosigned[0].Events, 4)

	twin.open()
	testkit.Equal(t, "a store that was rolled back", twin.witnessFindings(), "critical witness_fork")
	for range 3 { // shorter than what the witness has seen, as long, and longer
		twin.add(1, "unpaid", nil)
		twin.checkpoint()
		testkit.Equal(t, "a fork", twin.witnessFindings(), "critical witness_fork")
		fails(t, twin.verify(), "not the newest checkpoint")
		fails(t, verify(t, twin.bundle(lethe.BundleOptions{}), f.trust), "the bundle goes on")
	}
	// The true history's cosignature does not help the fork.
	for _, path := range testkit.Must(filepath.Glob(twin.archiveDir() + "/logs/*/1/checkpoints/*/*/*-5.checkpoint"))(t) {
		testkit.Check(t, os.Remove(path))
	}
	cosigned := testkit.Must(filepath.Glob(f.archiveDir() + "/logs/*/1/cosignatures/*/*/*/*-4.checkpoint"))(t)[0]
	testkit.Check(t, os.WriteFile(strings.Replace(cosigned, f.archiveDir(), twin.archiveDir(), 1), testkit.Must(os.ReadFile(cosigned))(t), 0o600))
	fails(t, twin.verify(), "is not the checkpoint that witness")

	server.Stop()
	f.add(1, "tick", nil)
	f.checkpoint()
	testkit.Equal(t, "a witness that is down", f.witnessFindings(), "warning witness_down")
	testkit.Check(t, f.store.Close())
}

func TestAWitnessCatchesUpAndVouchesForAnArchive(t *testing.T) {
	t.Parallel()
	server := testserver.StartWitness(t, "witness.example")
	var losesAnswers atomic.Bool
	address := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if losesAnswers.Load() {
			w.WriteHeader(http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		server.ServeHTTP(w, r)
	})
	client := testkit.Must(witness.New(server.Key, address))(t)
	f := onPostgres(t, client)
	f.trust.Witnesses = []string{server.Key}
	server.Admit(t, f.trust.PublicKey)
	losesAnswers.Store(true)
	f.add(3, "login", ana)
	f.checkpoint()
	f.pruneAfter(2*day, lethe.Retention{Keep: lethe.Day})
	testkit.Check(t, f.store.Close())
	losesAnswers.Store(false)
	f.open()
	testkit.Equal(t, "behind", f.witnessFindings(), "warning witness_behind")
	fails(t, testkit.Must(lethe.VerifyArchive(t.Context(), f.archive(), f.trust))(t), "has cosigned no checkpoint")
	testkit.Must(f.log.Doctor(t.Context(), lethe.DoctorOptions{Repair: true}))(t)
	testkit.Equal(t, "repaired", f.witnessFindings(), "")
	report := passes(t, testkit.Must(lethe.VerifyArchive(t.Context(), f.archive(), f.trust))(t))
	testkit.Equal(t, "cosigned", []int64{report.Cosigned[0].Events, report.Events}, []int64{4, 4})

	cosigned := testkit.Must(filepath.Glob(f.archiveDir() + "/logs/*/1/cosignatures/*/*/*/*"))(t)[0]
	text := testkit.Must(os.ReadFile(cosigned))(t)
	testkit.Check(t, os.Remove(cosigned))
	testkit.Check(t, os.WriteFile(cosigned, bytes.Replace(text, []byte("old 4"), []byte("old 3"), 1), 0o600))
	fails(t, testkit.Must(lethe.VerifyArchive(t.Context(), f.archive(), f.trust))(t), "does not prove")

	server.Admit(t, testkit.Must(f.log.ChangeSigningKey(t.Context()))(t))
	f.checkpoint()
	passes(t, f.verify())

	other := testserver.StartWitness(t, "witness.example")
	f.trust.Witnesses = []string{other.Key}
	fails(t, f.verify(), "has cosigned no checkpoint")
	testkit.Check(t, f.store.Close())
	f.options.Witnesses = []lethe.Witness{testkit.Must(witness.New(other.Key, address))(t)}
	f.open()
	f.checkpoint()
	testkit.Equal(t, "the wrong key", f.witnessFindings(), "warning witness_refuses")
	fails(t, f.verify(), "has cosigned no checkpoint")
}

// timed notes a request that has no deadline.
type timed struct {
	lethe.Witness
	unbounded *atomic.Bool
}

func (w timed) Cosign(ctx context.Context, oldSize int64, proof [][]byte, checkpoint []byte) ([]byte, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		w.unbounded.Store(true)
	}
	return w.Witness.Cosign(ctx, oldSize, proof, checkpoint)
}

func TestAWitnessThatHangsStopsNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StartWitness(t, "witness.example")
	asked := make(chan struct{}, 100)
	address := server.Proxy(t, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- struct{}{}
		<-r.Context().Done()
	})
	var unbounded atomic.Bool
	f := onPostgres(t, timed{testkit.Must(witness.New(server.Key, address))(t), &unbounded})
	f.add(1, "login", ana)
	f.add(1, "login", ben)
	f.erase(ana.Email)
	<-asked
	f.add(1, "tick", nil)
	testkit.Equal(t, "an erasure meanwhile", f.erase(ben.Email).State, lethe.ReceiptComplete)
	testkit.Equal(t, "requests while the first hangs", len(asked), 0)
	testkit.Check(t, f.store.Close())
	testkit.Equal(t, "a request with no deadline", unbounded.Load(), false)
}
