package vault_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func by(people ...int) (events []lethe.Event) {
	for _, person := range people {
		events = append(events, lethe.Event{Action: "seen", Actor: &lethe.Party{ID: fmt.Sprint("user-", person), Name: "Someone"}})
	}
	return events
}

func (f *fixture) openStore(dir string) (*lethe.Store, error) {
	return lethe.Open(f.Context(), lethe.Options{Dir: dir, MasterKey: source(f.T, f.config)})
}

func (f *fixture) openLog(dir string) (*lethe.Store, *lethe.Log) {
	f.Helper()
	store, err := f.openStore(dir)
	testkit.Check(f.T, err)
	log, err := store.CreateLog(f.Context(), "default")
	testkit.Check(f.T, err)
	return store, log
}

// readAll fails the test if anyone reads as erased or lost.
func (f *fixture) readAll(log *lethe.Log) (count int, err error) {
	for event, err := range log.Search(f.Context(), lethe.Query{}) {
		if err != nil {
			return count, err
		}
		if count++; event.Actor.Name != "Someone" {
			f.Errorf("event %d is by %+v", event.Seq, event.Actor)
		}
	}
	return count, nil
}

func (f *fixture) storeInOutages() {
	ctx, dir := f.Context(), f.TempDir()
	store, log := f.openLog(dir)
	_, err := log.Append(ctx, by(1, 2, 3)...)
	testkit.Check(f.T, errors.Join(err, store.Close()))
	if f.calls.Load() != 1 {
		f.Errorf("%d calls for a new store with three people", f.calls.Load())
	}
	f.changeKey("rotate", "{}")
	for cause, outage := range map[string]struct{ begin, end func() }{
		"Vault is sealed":   {func() { f.server.Seal(f) }, func() { f.server.Unseal(f) }},
		"permission denied": {f.revokeToken, f.newToken},
		"min_decryption_version": {
			func() { f.changeKey("config", `{"min_decryption_version":2}`) },
			func() { f.changeKey("config", `{"min_decryption_version":1}`) },
		},
	} {
		store, log := f.openLog(dir)
		outage.begin()
		f.pass(recheck)
		failures := map[string]error{}
		_, failures["open"] = f.openStore(dir)
		_, failures["search"] = f.readAll(log)
		_, failures["append for a new person"] = log.Append(ctx, by(4)...)
		_, failures["append for a known person"] = log.Append(ctx, by(1)...)
		_, failures["erase"] = log.Erase(ctx, lethe.Who{Names: []string{"user-2"}}, "")
		_, failures["verify"] = log.Verify(ctx, lethe.VerifyOptions{})
		_, failures["doctor"] = log.Doctor(ctx, lethe.DoctorOptions{Repair: true})
		_, failures["create a log"] = store.CreateLog(ctx, "other")
		for name, err := range failures {
			wantFailure(f.T, err, cause)
			for _, verdict := range []error{lethe.ErrKeyLost, lethe.ErrDamaged, lethe.ErrWrongMasterKey, lethe.ErrUnknownPerson} {
				if errors.Is(err, verdict) {
					f.Errorf("%s: %v passes for %q", name, err, verdict)
				}
			}
		}

		outage.end()
		f.pass(time.Second)
		count, err := f.readAll(log)
		report, verifyErr := log.Verify(ctx, lethe.VerifyOptions{})
		if count != 3 || !report.OK {
			f.Errorf("after %q: %d events, and %+v", cause, count, report)
		}
		testkit.Check(f.T, errors.Join(err, verifyErr, store.Close()))
	}
}

func (f *fixture) storeWithWrongKey() {
	dir := f.TempDir()
	store, _ := f.openLog(dir)
	testkit.Check(f.T, store.Close())
	for _, change := range []func(){
		func() { f.server.DeleteKey(f, f.config.Key) },
		func() { f.server.Write(f, "transit/keys/"+f.config.Key, "{}") },
	} {
		change()
		if _, err := f.openStore(dir); !errors.Is(err, lethe.ErrWrongMasterKey) {
			f.Errorf("Open gives %v", err)
		}
	}
}
