//go:build linux

package parts

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/cli/owner"
	"github.com/lethe/lethe/internal/testkit"
)

const oldEvents = 200

// oldEventsFile has events of four people, which any retention period has passed.
func oldEventsFile(t *testing.T, action string) string {
	var lines strings.Builder
	for i := range oldEvents {
		fmt.Fprintf(&lines, `{"id":"%s-%d","action":%[1]q,"time":"2020-01-01T00:00:00Z","actor":{"email":"p%[3]d@example.org"}}`+"\n", action, i, i%4)
	}
	return writeFile(t, lines.String())
}

func (s shell) holds(query string, want int) {
	s.t.Helper()
	if got := strings.Count(s.run("lethe search --json --limit 0 "+query), "\n"); got != want {
		s.t.Errorf("%s finds %d events, want %d", query, got, want)
	}
}

func (s shell) isSound(flags string) {
	s.t.Helper()
	s.run("lethe verify " + flags)
	s.run("lethe doctor " + flags)
}

// storeLife takes a store from its first event to a prune, with each step under the fault.
func storeLife(t *testing.T, d disk, fault diskFault, s shell) {
	fault.endure(d, s, "lethe import "+oldEventsFile(t, "first"))
	s.run("lethe import " + oldEventsFile(t, "second"))
	var event struct{ Actor struct{ Subject string } }
	testkit.Check(t, json.Unmarshal([]byte(s.run("lethe search --json --limit 1 actor:p0@example.org")), &event))
	if receipt := fault.endure(d, s, "lethe erase --yes --json "+event.Actor.Subject); !strings.Contains(receipt, `"complete"`) {
		t.Errorf("the erasure is not complete: %s", receipt)
	}
	s.run("lethe retention set --keep 1d")
	fault.endure(d, s, "lethe prune")

	// Whoever has to find out what happened can read, whatever state the disk is in.
	fault.apply(d, 0)
	s.holds("action:first,second", 2*oldEvents)
	s.holds("p0@example.org", 0)
	s.holds("p1@example.org", 2*oldEvents/4)
	s.run("lethe verify")
	d.mend()
	s.isSound("")
}

func TestAStoreOnAFailingDisk(t *testing.T) {
	eachDiskFault(t, func(t *testing.T, d disk, fault diskFault) {
		storeLife(t, d, fault, newShell(t, "LETHE_DATA="+d.at("store")))
	})
}

func TestAnArchiveOnAFailingDisk(t *testing.T) {
	eachDiskFault(t, func(t *testing.T, d disk, fault diskFault) {
		s := newShell(t, "LETHE_DATA="+t.TempDir(), "LETHE_ARCHIVE="+d.at("archive"))
		storeLife(t, d, fault, s)
		fault.endure(d, s, "lethe backup -o "+d.at("backup"))
		fault.endure(d, s, "lethe export --format bundle -o "+d.at("bundle"))
		s.run("lethe verify --bundle " + d.at("bundle") + " --public-key " + s.run("lethe public-key"))
	})
}

func TestDeliveryOnAFailingDisk(t *testing.T) {
	eachDiskFault(t, func(t *testing.T, d disk, fault diskFault) {
		for name, places := range map[string][2]string{
			"the directory": {t.TempDir(), d.at("private")}, "the store": {d.at("store"), filepath.Join(t.TempDir(), "private")},
		} {
			s, flags := newShell(t, "LETHE_DATA="+places[0]), " --mutation install --dir "+places[1]
			var file struct{ ID, Secret string }
			ready := strings.TrimSpace(fault.endure(d, s, "lethe owner provision"+flags))
			testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(ready))(t), &file))
			if name == "the directory" && fault.name != "read-only" {
				fault.apply(d, 0)
				s.run("lethe owner acknowledge" + flags) // it needs no space there
				d.mend()
			} else {
				fault.endure(d, s, "lethe owner acknowledge"+flags)
			}
			if accounts := s.run("lethe account list --json"); file.Secret == "" || !strings.Contains(accounts, file.ID) || strings.Count(accounts, "owner-v") != 1 {
				t.Errorf("%s: the file is for account %q, and there are %s", name, file.ID, accounts)
			}
			if left := testkit.Must(os.ReadDir(places[1]))(t); len(left) > 0 {
				t.Errorf("%s: files are left: %v", name, left)
			}
			s.holds("--log lethe action:lethe.owner.*", 2)
			s.isSound("--log lethe")
		}
	})
}

func TestCollectingOnAFailingDisk(t *testing.T) {
	eachDiskFault(t, func(t *testing.T, d disk, fault diskFault) {
		data, dir := d.at("store"), d.at("private")
		store := testkit.Must(lethe.Open(t.Context(), lethe.Options{Dir: data, Now: func() time.Time { return time.Now().AddDate(-2, 0, 0) }}))(t)
		credential := testkit.Must(owner.New(store, testkit.Must(store.OwnLog(t.Context()))(t), nil))(t)
		accounts := testkit.Must(account.New(store, account.Options{}))(t)
		testkit.Must(credential.Provision(t.Context(), accounts, owner.Request{Mutation: "install", Dir: dir}))(t)
		testkit.Must(credential.Acknowledge(t.Context(), "install", dir))(t)
		for _, mutation := range []string{"code-1", "code-2", "code-3"} {
			testkit.Must(credential.Challenge(t.Context(), owner.Request{Mutation: mutation, Dir: dir, Lifetime: time.Minute}))(t)
			testkit.Must(credential.Acknowledge(t.Context(), mutation, dir))(t)
		}
		testkit.Check(t, store.Close())

		s := newShell(t, "LETHE_DATA="+data)
		fault.endure(d, s, "lethe-gc --dir "+dir+" "+writeFile(t, `{"version":1,"mutation":"gc-1","page":{"after":"","limit":64}}`))
		s.holds("--log lethe action:lethe.delivery.collected", 3)
		s.isSound("--log lethe")
	})
}

func TestAnOpenStoreGoesOnWhenSpaceReturns(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d, ctx := newDisk(t, 8), t.Context()
	store := testkit.Must(lethe.Open(ctx, lethe.Options{Dir: d.at("store")}))(t)
	log, stored := testkit.Must(store.CreateLog(ctx, "default"))(t), 0
	for round := range 12 {
		d.fill(round * 20 << 10)
		var err error
		for ; err == nil; stored++ {
			_, err = log.Append(ctx, lethe.Event{Action: "filling", Actor: &lethe.Party{Email: fmt.Sprintf("p%d@example.org", stored)}})
		}
		if says(t, err, fullCauses...); errors.As(err, new(*lethe.UnknownCommitError)) {
			t.Errorf("a full disk left a commit in doubt: %v", err)
		}
		d.mend()
		testkit.Must(log.Append(ctx, lethe.Event{Action: "filling"}))(t) // in place of the one that failed
	}
	testkit.Check(t, store.Close())
	s := newShell(t, "LETHE_DATA="+d.at("store"))
	s.holds("action:filling", stored)
	s.isSound("")
}

// A reader on a full disk holds no lock, so a writer that starts later does not know of it.
func TestAReaderOnAFullDiskServesNobodyWhoIsErasedLater(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d, ctx := newDisk(t, 8), t.Context()
	s, who := newShell(t, "LETHE_DATA="+d.at("store")), lethe.Who{Names: []string{"p0@example.org"}}
	s.run("lethe import " + oldEventsFile(t, "first"))
	d.fill(0)
	store := testkit.Must(lethe.Open(ctx, lethe.Options{Dir: d.at("store"), ReadOnly: true}))(t)
	log := testkit.Must(store.Log(ctx, "default"))(t)
	testkit.Must(log.Person(ctx, who))(t)
	d.mend()
	s.run("lethe erase --yes p0@example.org")
	says(t, testkit.ErrOf(log.Person(ctx, who)), "another process has written")
	says(t, store.Close(), "another process has written")
}
