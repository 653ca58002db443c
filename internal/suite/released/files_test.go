package released

import (
	"bytes"
	"slices"
	"testing"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testkit"
)

// restore opens what a backup and a copy of the archive give.
func (k kept) restore(t *testing.T, backup string) *site {
	s := k.site(t, newDatabase[k.kind()](t))
	restored := testkit.Must(lethe.Restore(s.ctx, s.options(), bytes.NewReader(k.read(t, backup)), lethe.RestoreOptions{}))(t)
	testkit.Equal(t, "done", restored.Done, true)
	s.open()
	return s
}

func TestAKeptBackupRestores(t *testing.T) {
	eachKept(t, func(t *testing.T, k kept) {
		s := k.restore(t, "backup")
		for _, name := range []string{hotel, imported, lethe.OwnLogName} {
			// A restore may append events of its own.
			events := slices.DeleteFunc(s.search(name, ""), func(event lethe.StoredEvent) bool { return event.Seq > s.facts.BackedUp[name] })
			s.compare(name, events, k.readJSON[answer](t, "answers/events-"+name+".json"), false)
		}
		s.compare("rooms", s.rooms(), k.readJSON[object](t, "answers/state.json")["rooms"], false)
		s.compare("searches", s.askSearches(), k.readJSON[answer](t, "answers/searches.json"), true)
		testkit.Must(s.accounts().Authenticate(s.ctx, s.facts.Keys["writer"]))(t)
		s.checkHealth()
	})
}

// The older backup is from before two erasures and a hold, which only the archive's notices tell.
func TestAKeptArchiveBringsAnOlderBackupUpToDate(t *testing.T) {
	eachKept(t, func(t *testing.T, k kept) {
		s := k.restore(t, "older-backup")
		s.compare("rooms", s.rooms(), k.readJSON[object](t, "answers/state.json")["rooms"], false)
		s.checkLateEvents()
		testkit.Equal(t, "holds", len(testkit.Must(s.log(hotel).Holds(s.ctx))(t)), 1)
		report := testkit.Must(s.log(hotel).Verify(s.ctx, lethe.VerifyOptions{PublicKey: s.facts.PublicKeys[hotel]}))(t)
		testkit.Equal(t, "faults and losses", [2]int{len(report.Faults), len(report.Losses)}, [2]int{0, 1})
	})
}

func TestKeptEvidenceVerifiesWithNoStore(t *testing.T) {
	eachKept(t, func(t *testing.T, k kept) {
		known := k.readJSON[facts](t, "facts.json")
		newest := k.readJSON[map[string]struct {
			PublicKey string `json:"public_key"`
		}](t, "answers/logs.json")[hotel].PublicKey
		verified := func(report lethe.Report, err error) lethe.Report {
			t.Helper()
			if err != nil || !report.OK {
				t.Fatalf("it does not verify: %v, %+v", err, report)
			}
			return report
		}

		archived := verified(lethe.VerifyArchive(t.Context(), archive.Dir(k.path("archive")),
			lethe.VerifyOptions{PublicKey: known.PublicKeys[hotel], Witnesses: []string{known.WitnessKey}}))
		testkit.Equal(t, "cosignatures", len(archived.Cosigned), 1)

		auditor := lethe.VerifyOptions{PublicKey: newest}
		testkit.Equal(t, "the receipt", verified(lethe.VerifyReceipt(k.read(t, "receipt"), auditor)).Receipt.State, lethe.ReceiptComplete)

		verified(lethe.VerifyBundle(t.Context(), bytes.NewReader(k.read(t, "bundle")), auditor))
		var actors []string
		for event, err := range lethe.ReadBundle(t.Context(), bytes.NewReader(k.read(t, "bundle")), auditor) {
			testkit.Check(t, err)
			actors = append(actors, event.Actor.Name)
		}
		testkit.Equal(t, "the bundle's first actors", actors[:2], []string{ana.Name, lethe.Redacted})

		checkProof(t, k.readJSON[lethe.InclusionProof](t, "proof.json"), newest)
	})
}

// checkProof uses none of Lethe's code, as an auditor need not.
func checkProof(t *testing.T, inclusion lethe.InclusionProof, publicKey string) {
	t.Helper()
	signer := testkit.Must(note.NewVerifier(publicKey))(t)
	checkpoint, _, _, err := log.ParseCheckpoint([]byte(inclusion.Checkpoint), signer.Name(), signer)
	testkit.Check(t, err)
	leaf := rfc6962.DefaultHasher.HashLeaf([]byte(inclusion.Record))
	testkit.Check(t, proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(inclusion.Seq-1), checkpoint.Size, leaf, inclusion.Hashes, checkpoint.Hash))
}

// checkAgainstKeptProof shows that the log still proves the same record, and extends that proof's checkpoint.
func (s *site) checkAgainstKeptProof(k kept) {
	t, old := s.t, k.readJSON[lethe.InclusionProof](s.t, "proof.json")
	fresh := testkit.Must(s.log(hotel).ProveInclusion(s.ctx, old.Seq))(t)
	testkit.Equal(t, "the proved record", fresh.Record, old.Record)
	checkProof(t, fresh, s.log(hotel).PublicKey())
	report := testkit.Must(s.log(hotel).Verify(s.ctx, lethe.VerifyOptions{PublicKey: s.facts.PublicKeys[hotel], Checkpoint: []byte(old.Checkpoint)}))(t)
	testkit.Equal(t, "faults against the kept checkpoint", len(report.Faults), 0)
}
