package released

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

var keep = flag.String("keep", "", "write today's stores to testdata as this new version, such as v2")

// TestKeepANewVersion is the generator. It comes to testdata only once both stores are whole.
func TestKeepANewVersion(t *testing.T) {
	if *keep == "" {
		t.Skip("it runs only with -keep")
	}
	target, draft := filepath.Join(testdata, *keep), t.TempDir()
	if !regexp.MustCompile(`^v[1-9]\d*$`).MatchString(*keep) {
		t.Fatalf("-keep takes a version such as v2, not %q", *keep)
	}
	if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is already kept, and is never written again; name the next version", *keep)
	}
	for kind := range newDatabase {
		k := kept(filepath.Join(draft, kind))
		_ = t.Run(kind+" store", func(t *testing.T) { writeStore(t, k) }) && t.Run(kind+" answers", func(t *testing.T) {
			s := k.open(t)
			for name, answer := range s.answers() {
				k.writeJSON(t, "answers/"+name+".json", answer)
			}
			s.checkHealth()
		})
	}
	if !t.Failed() {
		testkit.Check(t, os.CopyFS(target, os.DirFS(draft)))
	}
}

// writer lives through the history of a store that is to be kept.
type writer struct {
	*site
	kept    kept
	witness witness
}

func writeStore(t *testing.T, k kept) {
	w := writer{kept: k, witness: newWitness(t)}
	w.site = newSite(t, newDatabase[k.kind()](t), facts{
		Now: firstDay, WitnessKey: w.witness.key, PublicKeys: map[string]string{}, Keys: map[string]string{}, BackedUp: map[string]int64{},
	})
	w.open()
	w.importAndRecover()
	w.provision()
	w.hostGuests()
	w.eraseAndRotate()
	w.tick()
	w.fillTheDirectory()
	w.forward()
	w.recoverTheOwner()
	w.serve()
	w.holdAndPrepareEvidence()
	w.keepBackup()
	w.interrupt()

	w.facts.Now = w.now()
	k.writeJSON(t, "facts.json", w.facts)
	k.write(t, "master.key", testkit.Must(os.ReadFile("master.key"))(t))
	testkit.Check(t, os.CopyFS(k.path("archive"), os.DirFS("archive")))
	k.saveDatabase(t, w.database)
}

func (w writer) reopen(changes ...func(*lethe.Options)) {
	testkit.Check(w.t, w.store.Close())
	w.open(append(changes, func(o *lethe.Options) { o.Witnesses = []lethe.Witness{w.witness} })...)
}

func (w writer) createLog(name string) *lethe.Log {
	log := testkit.Must(w.store.CreateLog(w.ctx, name))(w.t)
	w.facts.PublicKeys[name] = log.PublicKey()
	return log
}

func (w writer) backup() []byte {
	var backup bytes.Buffer
	testkit.Must(w.store.Backup(w.ctx, &backup, lethe.BackupOptions{}))(w.t)
	return backup.Bytes()
}

func (w writer) keepBackup() {
	w.reopen()
	w.kept.write(w.t, "backup", w.backup())
	for _, log := range testkit.Must(w.store.Logs(w.ctx))(w.t) {
		w.facts.BackedUp[log.Name] = log.Events
	}
}

// interrupt leaves an erasure and a hold that the archive has not heard of, and an event in the inbox.
func (w writer) interrupt() {
	testkit.Check(w.t, w.store.Close())
	w.open(func(o *lethe.Options) { o.Archive = unwritable{archive.Dir(filepath.Join(w.dir, "archive"))} })
	log := w.log(interrupted)
	w.erase(interrupted, ben, lethe.ReceiptPending)
	testkit.Must(log.PlaceHold(w.ctx, lethe.Who{}, "an audit"))(w.t)

	// The log knows Ana, so draining the inbox makes no random subject, and the answers can be kept.
	db := testdb.Open(w.t, w.database)
	tx := testkit.Must(db.BeginTx(w.ctx, nil))(w.t)
	testkit.Check(w.t, log.AppendTx(w.ctx, tx, login(ana, w.now()), arrival(ana, 101)))
	if err := w.store.Close(); !errors.Is(err, errUnwritable) {
		w.t.Fatalf("closing with no archive: %v", err)
	}
	testkit.Check(w.t, errors.Join(tx.Commit(), db.Close()))
}

var errUnwritable = errors.New("the archive is down")

type unwritable struct{ archive.Archive }

func (unwritable) Put(context.Context, string, io.Reader, int64) error { return errUnwritable }

// witness cosigns whatever it is shown.
type witness struct {
	key    string
	signer note.Signer
}

func newWitness(t *testing.T) witness {
	private, public, err := note.GenerateKey(rand.Reader, "witness.example")
	testkit.Check(t, err)
	return witness{testkit.Must(cosignature.VKeyToCosignatureV1(public))(t), testkit.Must(cosignature.NewSignerForCosignatureV1(private))(t)}
}

func (w witness) Key() string { return w.key }

func (w witness) Cosign(_ context.Context, _ int64, _ [][]byte, checkpoint []byte) ([]byte, error) {
	text, _, _ := bytes.Cut(checkpoint, []byte("\n\n"))
	signed, err := note.Sign(&note.Note{Text: string(text) + "\n"}, w.signer)
	_, line, _ := bytes.Cut(signed, []byte("\n\n"))
	return line, err
}
