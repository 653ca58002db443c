package evidence

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestABundleReadsAsTheLogDoes(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		passes(t, verify(t, f.bundle(lethe.BundleOptions{}), f.trust))
		f.add(3, "login", ana)
		f.add(300, "tick", nil)
		f.add(2, "login", ben)
		f.pruneAfter(2*day, lethe.Retention{Keep: lethe.Day})
		testkit.Must(f.log.Append(t.Context(), lethe.Event{Action: "invited", Actor: ben, Targets: []lethe.Party{*ana}}))(t)
		f.erase(ana.Email)
		testkit.Must(f.log.ChangeSigningKey(t.Context()))(t)

		for _, query := range []string{"", "person:" + ben.Email, "action:login", "action:nothing"} {
			sealed, disclosed := f.bundle(lethe.BundleOptions{Query: query}), f.bundle(lethe.BundleOptions{Query: query, Disclose: true})
			testkit.Lacks(t, string(sealed)+f.read(sealed), append(bens, `{"keys"`)...)
			testkit.Lacks(t, string(disclosed)+f.read(disclosed), anas...)
			testkit.Equal(t, "events of "+query, f.read(disclosed), f.search(lethe.Query{Text: query}))
			testkit.Equal(t, "complete with "+query, passes(t, verify(t, sealed, f.trust)).Bundle.Complete, query == "")
		}
		part := f.bundle(lethe.BundleOptions{First: 257, Last: 304})
		proved := passes(t, verify(t, part, f.trust)).Bundle
		testkit.Equal(t, "the range", []any{proved.FirstHeld, proved.LastHeld, proved.Complete}, []any{int64(257), int64(304), true})
		testkit.Contains(t, f.read(part), lethe.Sealed)
		if subtrees := bytes.Count(part, []byte(`{"height"`)); subtrees > 12 {
			t.Errorf("%d subtrees are not a compact proof", subtrees)
		}
	})
}

func TestAPeriodIsCompleteOnlyIfNothingBetweenIsLeftOut(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	for _, month := range []time.Month{1, 2, 2, 3, 5, 3} {
		testkit.Must(f.log.Append(t.Context(), lethe.Event{Action: "tick", Time: time.Date(2025, month, 9, 0, 0, 0, 0, time.UTC)}))(t)
	}
	for query, complete := range map[string]bool{"since:2025-02-01 until:2025-03-01": true, "since:2025-03-01 until:2025-04-01": false, "until:2020-01-01": false} {
		proved := passes(t, verify(t, f.bundle(lethe.BundleOptions{Query: query}), f.trust)).Bundle
		testkit.Equal(t, query, []any{proved.Selection, proved.Complete, proved.Until.IsZero()}, []any{lethe.SelectionPeriod, complete, false})
	}
	for _, options := range []lethe.BundleOptions{{First: 3, Last: 2}, {Last: 7}, {First: -1}, {Extends: 7}, {Query: "colour:red"}} {
		var written bytes.Buffer
		if _, err := f.log.WriteBundle(t.Context(), &written, options); !errors.Is(err, lethe.ErrInvalid) || written.Len() > 0 {
			t.Errorf("%+v: %v, after %d bytes", options, err, written.Len())
		}
	}
}

func TestABundleNeedsTheRightKey(t *testing.T) {
	t.Parallel()
	f, other := onPostgres(t), onPostgres(t)
	f.add(1, "tick", nil)
	early := f.bundle(lethe.BundleOptions{})
	fails(t, verify(t, early, other.trust), "does not lead to the key")
	if _, err := lethe.VerifyBundle(t.Context(), bytes.NewReader(early), lethe.VerifyOptions{}); !errors.Is(err, lethe.ErrInvalid) {
		t.Errorf("with no key: %v", err)
	}
	testkit.Equal(t, "its own key", passes(t, verify(t, early, lethe.VerifyOptions{AcceptOwnKey: true})).OwnKey, f.trust.PublicKey)
	second := testkit.Must(f.log.ChangeSigningKey(t.Context()))(t)
	third := testkit.Must(f.log.ChangeSigningKey(t.Context()))(t)
	for _, key := range []string{f.trust.PublicKey, second, third} {
		testkit.Equal(t, "its own key", passes(t, verify(t, f.bundle(lethe.BundleOptions{Query: "action:tick"}), lethe.VerifyOptions{PublicKey: key})).OwnKey, "")
	}
	fails(t, verify(t, early, lethe.VerifyOptions{PublicKey: third}), "give an earlier key")
}

func TestABundleExtendsAKeptCheckpointAndNoFork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.add(2, "login", ana)
	twin := f.clone()
	twin.open()
	f.add(1, "paid", nil)
	kept := f.trust
	kept.Checkpoint = f.checkpoint()
	f.add(5, "tick", nil)
	testkit.Equal(t, "extends", *passes(t, verify(t, f.bundle(lethe.BundleOptions{Query: "action:none"}), kept)).Bundle.Extends, 3)

	fails(t, verify(t, twin.bundle(lethe.BundleOptions{}), kept), "rolled back")
	twin.add(6, "unpaid", nil)
	fails(t, verify(t, twin.bundle(lethe.BundleOptions{}), kept), "another history")
	fails(t, verify(t, twin.bundle(lethe.BundleOptions{First: 8}), kept), "holds no proof")
	fails(t, verify(t, twin.bundle(lethe.BundleOptions{First: 8, Extends: 3}), kept), "another history")
}

func TestEvidenceFollowsARecovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.add(2, "login", ana)
	before, after := f.trust, f.trust
	before.Checkpoint = f.checkpoint()
	backup := f.clone()
	f.add(3, "tick", nil)
	after.Checkpoint = f.checkpoint()
	testkit.Check(t, f.store.Close())
	f.options.Database = filepath.Join(backup.options.Dir, "lethe.db")
	store := testkit.Must(lethe.Open(t.Context(), f.options))(t)
	testkit.Must(store.Recover(t.Context(), lethe.RecoverOptions{}))(t)
	testkit.Check(t, store.Close())
	f.open()

	f.add(4, "tock", nil)
	bundle := f.bundle(lethe.BundleOptions{Query: "action:tock"})
	testkit.Equal(t, "losses", passes(t, verify(t, bundle, before)).Losses, []lethe.Loss{{Epoch: 1, First: 3, Last: 5}})
	fails(t, verify(t, bundle, after), "a recovery gave up")
	passes(t, testkit.Must(lethe.VerifyReceipt([]byte(f.erase(ana.Email).Signed), f.trust))(t))
}

func TestEvidenceAfterExpiry(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	f.add(5, "login", ana)
	receipt := f.erase(ana.Email)
	kept := f.trust
	kept.Checkpoint = f.checkpoint()
	policy := lethe.Retention{Keep: lethe.Day, ArchiveKeep: 40 * lethe.Day}
	f.pruneAfter(2*day, policy)
	f.pruneAfter(39*day, policy)
	expired := testkit.Must(f.log.Info(t.Context()))(t).Expired
	if expired < receipt.Seq {
		t.Fatalf("only %d events expired", expired)
	}
	report := passes(t, verify(t, f.bundle(lethe.BundleOptions{}), kept))
	testkit.Equal(t, "the range", []any{report.Expired, report.Bundle.FirstHeld, report.Bundle.Complete}, []any{expired, expired + 1, true})
	if _, err := f.log.WriteBundle(t.Context(), &bytes.Buffer{}, lethe.BundleOptions{First: 1}); !errors.Is(err, lethe.ErrExpired) {
		t.Errorf("a range that has expired: %v", err)
	}
	proved := passes(t, testkit.Must(lethe.VerifyReceipt([]byte(f.erase(receipt.Subjects...).Signed), f.trust))(t)).Receipt
	testkit.Equal(t, "the receipt", []any{proved.RecordExpired, proved.Seq}, []any{true, receipt.Seq})
	archived := ndjson(t, lethe.ReadArchive(t.Context(), f.archive(), f.trust))
	if archived == "" || !strings.HasPrefix(f.search(lethe.Query{Pseudonyms: true}), archived) {
		t.Errorf("the archive reads\n%s", archived)
	}
}

// slowReader acts when it is first written to.
type slowReader struct {
	bytes.Buffer
	meanwhile func()
}

func (s *slowReader) Write(content []byte) (int, error) {
	if s.Len() == 0 {
		s.meanwhile()
	}
	return s.Buffer.Write(content)
}

func TestAnErasureReachesABundleUnderWay(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	f.add(250, "login", ana)
	out := &slowReader{meanwhile: func() { f.erase(ana.Email) }}
	testkit.Must(f.log.WriteBundle(t.Context(), out, lethe.BundleOptions{Disclose: true}))(t)
	events := strings.Split(f.read(out.Bytes()), "\n")
	testkit.Contains(t, events[0], ana.Email)
	testkit.Lacks(t, events[249], anas...)
}

func TestADamagedSegmentMakesNoBundle(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	f.add(3, "tick", nil)
	f.pruneAfter(2*day, lethe.Retention{Keep: lethe.Day})
	testkit.Check(t, f.store.Close())
	testkit.Check(t, os.Remove(testkit.Must(filepath.Glob(f.archiveDir() + "/logs/*/1/data/*.ndjson.zst"))(t)[0]))
	f.open()
	if _, err := f.log.WriteBundle(t.Context(), &bytes.Buffer{}, lethe.BundleOptions{}); !errors.Is(err, lethe.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
