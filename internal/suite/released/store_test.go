package released

import (
	"database/sql"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/admission"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func TestAKeptStoreOpensWholeAndGoesOn(t *testing.T) {
	eachKept(t, func(t *testing.T, k kept) {
		s := k.open(t)
		answers := s.answers()
		for _, file := range testkit.Must(os.ReadDir(k.path("answers")))(t) {
			name := strings.TrimSuffix(file.Name(), ".json")
			s.compare(name, answers[name], k.readJSON[answer](t, "answers/"+file.Name()), !strings.HasPrefix(name, "events-"))
		}
		s.checkHealth()
		testkit.Equal(t, "pending erasures", testkit.Must(s.store.Status(s.ctx))(t).PendingErasures, 0)

		s.checkAgainstKeptProof(k)
		s.repeatEvents(k)
		s.useTheFeatures()
		s.appendAndErase()
		s.rebuildPruneAndRotate()
		s.checkHealth()
		s.checkAgainstKeptProof(k)
	})
}

func (s *site) repeatEvents(k kept) {
	again := s.append(hotel, login(ana, archivedDay), login(ana, lastDay), login(ben, lastDay), badge)
	testkit.Equal(s.t, "duplicates of an archived event, a live one, an erased person's and one with no time", again.Duplicates, 4)
	result := testkit.Must(importer.Import(s.ctx, s.log(imported), []string{k.path("okta.ndjson")}, importer.Options{}))(s.t)
	testkit.Equal(s.t, "the import again", result, importer.Result{Duplicates: 3})
	s.checkLateEvents()
}

// checkLateEvents needs the hashes that erasures left before and after the rotation.
func (s *site) checkLateEvents() {
	for _, person := range []lethe.Party{ben, chen, jon} {
		s.append(hotel, lethe.Event{Action: "late." + person.ID[2:], Time: thirdDay, Actor: &person})
		testkit.Equal(s.t, "the actor of a late event", s.search(hotel, "action:late."+person.ID[2:])[0].Actor.Email, lethe.Redacted)
	}
}

// useTheFeatures makes the calls that check a stored digest, which reading alone does not.
func (s *site) useTheFeatures() {
	t, log := s.t, s.log(hotel)
	testkit.Equal(t, "lethe-gc's commands again", s.collect(), []gc.Outcome{gc.AlreadyCollected, gc.Waiting})
	testkit.Equal(t, "the claim again", testkit.Must(s.owner().Claim(s.ctx, s.accounts(), request("owner-2"), s.facts.Code))(t).State, delivery.Acknowledged)
	testkit.Equal(t, "a collected challenge again", testkit.Must(s.owner().Challenge(s.ctx, challenge("code-1")))(t).State, delivery.Acknowledged)

	// The last hour admitted the owner's second version and two more.
	_, _, err := testkit.Must(account.New(s.store, account.Options{PerHour: 3}))(t).Create(s.ctx, log, account.Spec{Name: "fourth", Role: account.Reader})
	testkit.Equal(t, "a fourth account is refused", errors.As(err, new(*admission.RefusedError)), true)

	for _, name := range []string{"hook", "siem"} {
		changed, _, err := s.forwarder().Change(s.ctx, log, name, forward.Change{Actions: &[]string{"user.*"}})
		testkit.Check(t, err)
		testkit.Equal(t, "the actions of "+name, changed.Actions, []string{"user.*"})
	}

	// One has signed in before, and the other is found by her address.
	noor := directory.Identity{Provider: "staff", Issuer: issuer, OutsideID: "sub-noor", Email: noorsAddress, EmailVerified: true}
	for role, identity := range map[account.Role]directory.Identity{account.Privacy: farahSignsIn, account.Reader: noor} {
		user := testkit.Must(s.users().FindUser(s.ctx, identity.Email))(t)
		signIn, _, err := s.users().SignIn(s.ctx, identity)
		testkit.Check(t, err)
		testkit.Equal(t, "a sign-in", [2]string{signIn.User, string(signIn.Role)}, [2]string{user.ID, string(role)})
	}
}

func (s *site) appendAndErase() {
	t, log := s.t, s.log(hotel)
	before := s.search(hotel, "actor:"+ana.Email)
	s.append(hotel, login(ana, s.now()))
	testkit.Equal(t, "the subject of a known person's new event", s.search(hotel, "actor:"+ana.Email)[len(before)].Actor.Subject, before[0].Actor.Subject)
	testkit.Equal(t, "a stream's next version", testkit.Must(log.AppendStream(s.ctx, "prices", 4, priceSet.New(PriceSet{Cents: 9500})))(t).StreamVersion, 5)

	released := testkit.Must(log.ReleaseHold(s.ctx, testkit.Must(log.Holds(s.ctx))(t)[0].ID))(t)
	if len(released.Erasures) != 1 || released.Erasures[0].State != lethe.ReceiptComplete {
		t.Errorf("the release ran %+v, and should have completed the erasure that waited", released.Erasures)
	}
	s.erase(hotel, ana, lethe.ReceiptComplete)
	readable := strings.Join(s.rooms(), "\n")
	for _, event := range s.search(hotel, "") {
		readable += string(event.JSON)
	}
	for _, person := range []lethe.Party{ana, ben, chen, dara, farah} {
		testkit.Equal(t, person.Name+" can be read", strings.Contains(readable, person.Name) || strings.Contains(readable, person.Email), person.ID == farah.ID)
	}
}

func (s *site) rebuildPruneAndRotate() {
	t, rooms, users := s.t, s.rooms(), s.askDirectory()
	rebuild := func() {
		t.Helper()
		testkit.Must(s.store.DB().ExecContext(s.ctx, `DELETE FROM rooms`))(t)
		testkit.Must(s.log(hotel).Rebuild(s.ctx, lethe.RebuildOptions{}))(t)
		testkit.Equal(t, "rebuilt rooms", s.rooms(), rooms)
		testkit.Equal(t, "the rebuilt directory", s.askDirectory(), users)
	}
	rebuild()

	s.setClock(lastDay.AddDate(0, 0, 35))
	s.append(hotel, lethe.Event{Action: "door.opened"})
	testkit.Must(s.log(hotel).Checkpoint(s.ctx))(t)
	if pruned := testkit.Must(s.log(hotel).Prune(s.ctx, lethe.PruneOptions{}))(t); pruned.Pruned == 0 || pruned.Expired == 0 || pruned.ExpiredDays == 0 {
		t.Errorf("the prune did %+v, and should have archived events and expired a segment and a day", pruned)
	}
	testkit.Must(s.store.RotateMasterKey(s.ctx, lethe.RotateOptions{To: masterkey.File("next.key")}))(t)
	rebuild()
}

// alwaysEmpty says why no kept store has a row in a table.
var alwaysEmpty = map[string]string{"lethe_prune_guard": "a row cannot be committed"}

func TestEveryTableHasARowInAKeptStore(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		s := newSite(t, database, facts{Now: firstDay})
		s.open()
		var stores []*sql.DB
		for _, version := range keptVersions(t) {
			stores = append(stores, testdb.Open(t, kept(filepath.Join(version, path.Base(t.Name()))).loadDatabase(t)))
		}
		for _, table := range testkit.Must(s.store.Tables(s.ctx))(t) {
			hasRow := slices.ContainsFunc(stores, func(db *sql.DB) bool {
				return db.QueryRow(`SELECT 1 FROM `+table.Name+` LIMIT 1`).Scan(new(int)) == nil // a version may lack the table
			})
			if _, excused := alwaysEmpty[table.Name]; excused == hasRow {
				t.Errorf("%s needs either a row in a kept store or a reason in alwaysEmpty; see CONTRIBUTING.md", table.Name)
			}
		}
	})
}
