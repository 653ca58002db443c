package released

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

// These steps give a new version's store its events, segments, keys and epochs.

func (w writer) importAndRecover() {
	log := w.createLog(imported)
	for _, name := range []string{"okta.ndjson", "cloudtrail.json"} {
		testkit.Must(importer.Import(w.ctx, log, []string{testkit.InProject("importer/testdata/" + name)}, importer.Options{}))(w.t)
	}
	backup := w.backup()
	w.append(imported, login(emil, firstDay))
	testkit.Check(w.t, w.store.Close())
	restored := testkit.Must(lethe.Restore(w.ctx, w.options(), bytes.NewReader(backup), lethe.RestoreOptions{}))(w.t)
	testkit.Equal(w.t, "recoveries", len(restored.Recoveries), 1)
	w.open()
	w.reopen()
	// Importing it again must find only duplicates.
	w.kept.write(w.t, "okta.ndjson", testkit.Must(os.ReadFile(testkit.InProject("importer/testdata/okta.ndjson")))(w.t))
}

func (w writer) hostGuests() {
	log, room := w.createLog(hotel), 100
	testkit.Check(w.t, log.SetRetention(w.ctx, lethe.Retention{Keep: 30 * lethe.Day, ArchiveKeep: 100 * lethe.Day, ContextKeep: 60 * lethe.Day}))
	host := func(day time.Time, price lethe.Event, guests ...lethe.Party) {
		w.setClock(day)
		for _, guest := range guests {
			room++
			w.append(hotel, login(guest, day), arrival(guest, room))
		}
		w.append(hotel, lethe.Event{Action: "note.left", Actor: &guests[0], Data: json.RawMessage(`{"text":"for ` + guests[1].Email + `"}`)})
		testkit.Must(log.AppendStream(w.ctx, "prices", lethe.AnyVersion, price))(w.t)
		testkit.Must(log.Checkpoint(w.ctx))(w.t)
		testkit.Must(log.Prune(w.ctx, lethe.PruneOptions{}))(w.t)
	}
	host(firstDay, priceSetV1.New(PriceSetV1{Euros: 70}), ana, emil)
	host(archivedDay, priceSetV1.New(PriceSetV1{Euros: 80}), ana, ben)
	host(thirdDay, priceSet.New(PriceSet{Cents: 8450}), ana, dara, chen)
	testkit.Must(log.ChangeSigningKey(w.ctx))(w.t)
	host(lastDay, priceSet.New(PriceSet{Cents: 9000}), dara, ana, ben, chen)
	w.append(hotel, badge)

	w.createLog(interrupted)
	w.append(interrupted, login(ana, lastDay), login(ben, lastDay))

	testkit.Must(w.store.CreateLog(w.ctx, destroyed))(w.t)
	w.append(destroyed, login(ana, lastDay))
	testkit.Must(w.store.DestroyLog(w.ctx, destroyed))(w.t)
}

// tick fills a block of the search index. Its rows would take most of a megabyte, so all but
// the last few are pruned, which leaves the block with those.
func (w writer) tick() {
	log, ticked := w.createLog(ticks), 0
	add := func(day time.Time, count int) {
		w.append(ticks, login(ana, day.Add(-time.Duration(ticked)*time.Second)))
		events := make([]lethe.Event, count-1)
		for i := range events {
			ticked++
			events[i] = lethe.Event{ID: fmt.Sprint(ticked), Action: "tick", Time: day}
		}
		// These seal nothing, and random salts alone would double the store's size.
		random := rand.Reader
		defer func() { rand.Reader = random }()
		rand.Reader = bytes.NewReader(make([]byte, 1<<20))
		w.append(ticks, events...)
	}
	for range 4 {
		add(archivedDay, index.BlockSize/4-25)
	}
	for range 4 {
		add(lastDay, 30)
	}
	testkit.Check(w.t, log.SetRetention(w.ctx, lethe.Retention{Keep: 30 * lethe.Day}))
	testkit.Must(log.Checkpoint(w.ctx))(w.t)
	testkit.Must(log.Prune(w.ctx, lethe.PruneOptions{}))(w.t)
}

func (w writer) eraseAndRotate() {
	w.setClock(lastDay.Add(time.Hour))
	w.kept.write(w.t, "receipt", []byte(w.erase(hotel, ben, lethe.ReceiptComplete).Signed))
	testkit.Must(w.store.RotateMasterKey(w.ctx, lethe.RotateOptions{To: masterkey.File("next.key"), Location: "master.key"}))(w.t)
	testkit.Check(w.t, os.Rename("next.key", "master.key"))
	w.reopen()
	w.kept.write(w.t, "older-backup", w.backup())
	w.erase(hotel, chen, lethe.ReceiptComplete)
	w.append(hotel, login(jon, lastDay))
	w.erase(hotel, jon, lethe.ReceiptComplete)
}

func (w writer) holdAndPrepareEvidence() {
	log := w.log(hotel)
	testkit.Must(log.PlaceHold(w.ctx, who(dara), "a dispute"))(w.t)
	w.erase(hotel, dara, lethe.ReceiptHeld)
	testkit.Must(log.Upkeep(w.ctx))(w.t)

	var bundle bytes.Buffer
	testkit.Must(log.WriteBundle(w.ctx, &bundle, lethe.BundleOptions{Query: "action:user.login", Disclose: true}))(w.t)
	w.kept.write(w.t, "bundle", bundle.Bytes())
	w.kept.writeJSON(w.t, "proof.json", testkit.Must(log.ProveInclusion(w.ctx, w.search(hotel, "actor:"+dara.Email)[0].Seq))(w.t))
}
