package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// specimen is a closed store that has some of everything, and can be put back as it was.
type specimen struct {
	*harness.Run
	t *testing.T
	// keys are those of an account that works and of one that is revoked.
	keys []string
	// users are the directory's, and tokens those of their sign-ins.
	users, tokens []string
	webhook       webhook
	// visits were in the main log when it was closed.
	visits []lethe.StoredEvent
	// files is a copy of the store's directory.
	files string
	rows  *rows
}

// wholeBlock is enough events for the search index to write a block.
const wholeBlock = 8192

func newSpecimen(t *testing.T, database string, filler int) *specimen {
	ctx, now := t.Context(), time.Now()
	options := account.With(forward.With(lethe.Options{Dir: t.TempDir(), Now: func() time.Time { return now }}))
	if testdb.IsPostgres(database) {
		options.Database = database
	}
	s := &specimen{Run: harness.New(t, harness.Config{Seed: harness.Seed(t), Store: options}), t: t, files: t.TempDir()}
	s.Store = directory.With(s.Store)
	replica := s.MustOpen()
	log := replica.Log
	testkit.Check(t, s.Do(ctx, replica, slices.Concat(harness.Ops, []harness.Op{harness.AppendStream, harness.Erase, harness.Prune, harness.Expire})...))
	events := slices.Repeat([]lethe.Event{{Action: "filler.added"}}, filler)
	testkit.Check(t, testkit.ErrOf(log.Append(ctx, append(events, harness.Visit("held", "held"), harness.Visit("waiting", "waiting"))...)))
	testkit.Check(t, testkit.ErrOf(log.PlaceHold(ctx, who("id-held"), "a dispute")))
	testkit.Check(t, testkit.ErrOf(log.PlaceHold(ctx, who("id-waiting"), "another")))
	testkit.Check(t, testkit.ErrOf(log.Erase(ctx, who("id-waiting"), "")))
	accounts, err := account.New(replica.Store, account.Options{})
	testkit.Check(t, err)
	for _, name := range []string{"working", "revoked"} {
		made, key, err := accounts.Create(ctx, log, account.Spec{Name: name, Role: account.Reader})
		testkit.Check(t, err)
		if s.keys = append(s.keys, key); name == "revoked" {
			testkit.Check(t, testkit.ErrOf(accounts.Revoke(ctx, log, made.ID)))
		}
	}
	s.addUsers(replica.Log)
	s.addFollowers(replica.Log)
	testkit.Check(t, s.Do(ctx, replica, harness.Append, harness.AppendStream, harness.Erase, harness.Deliver, harness.Append))
	for event, err := range log.Search(ctx, lethe.Query{Text: "action:" + harness.VisitAction, OldestFirst: true}) {
		testkit.Check(t, err)
		s.visits = append(s.visits, event)
	}
	testkit.Check(t, replica.Close())
	s.fillInbox()
	s.rows = newRows(t, s.Store.Database)
	copyFiles(t, s.files, s.Store.Dir)
	return s
}

func who(name string) lethe.Who { return lethe.Who{Names: []string{name}} }

func copyFiles(t *testing.T, to, from string) {
	testkit.Check(t, os.RemoveAll(to))
	testkit.Check(t, os.CopyFS(to, os.DirFS(from)))
	for _, pattern := range []string{"*.key", "private"} {
		private, _ := filepath.Glob(filepath.Join(to, pattern))
		for _, path := range private {
			testkit.Check(t, os.Chmod(path, 0o700))
		}
	}
}

func (s *specimen) putBack() {
	copyFiles(s.t, s.Store.Dir, s.files)
	s.rows.putBack()
}

// alarm returns what verify or doctor has to say. Both open the store read-only.
func (s *specimen) alarm() error {
	ctx := s.t.Context()
	s.Store.ReadOnly = true
	replica, err := s.Open(ctx)
	if s.Store.ReadOnly = false; err != nil {
		return err
	}
	defer replica.Close()
	for _, name := range logs {
		log, err := replica.Store.Log(ctx, name)
		if err != nil {
			return err
		}
		if report, err := log.Verify(ctx, lethe.VerifyOptions{}); err != nil || !report.OK {
			return errors.Join(err, fmt.Errorf("verify: %v", report.Faults))
		}
		if health, err := log.Doctor(ctx, lethe.DoctorOptions{}); err != nil || !health.OK {
			return errors.Join(err, fmt.Errorf("doctor: %v", health.Findings))
		}
	}
	return nil
}

var logs = []string{harness.MainLog, harness.ExpiringLog, lethe.OwnLogName}

func TestARandomChangeIsCaughtOrChangesNoAnswer(t *testing.T) {
	changes := harness.Setting(t, "CHANGES", 30)
	// The short run leaves out the larger store.
	for filler, count := range map[int]int{0: changes/2 - changes/100*10, wholeBlock: changes / 100 * 10} {
		if count == 0 {
			continue
		}
		t.Run(fmt.Sprint(filler, " more events"), func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database string) { newSpecimen(t, database, filler).tamper(count) })
		})
	}
}

func (s *specimen) tamper(count int) {
	t, honest := s.t, s.answers()
	s.putBack()
	if alarm, difference := s.alarm(), firstDifference(honest, s.answers()); alarm != nil || difference != "" {
		t.Fatalf("with no change, there is an alarm or another answer: %v %s", alarm, difference)
	}
	random := rand.New(rand.NewPCG(harness.Seed(t), uint64(len(t.Name()))))
	var caught, harmless, stated int
	for range count {
		s.putBack()
		var change string
		for change == "" {
			if random.IntN(4) == 0 {
				change = changeFile(t, random, s.Store.Dir)
			} else {
				change = s.rows.change(random)
			}
		}
		if s.alarm() != nil {
			caught++
			continue
		}
		switch difference := firstDifference(honest, s.answers()); {
		case difference == "":
			harmless++
		case statedLimit.MatchString(change):
			stated++
			t.Logf("%s, which is a stated limit: %.80s", change, difference)
		default:
			t.Errorf("%s: verify and doctor pass, and %s", change, difference)
		}
	}
	t.Logf("%d changes: %d caught, %d changed no answer, and %d were within a stated limit", count, caught, harmless, stated)
}

// statedLimit matches the changes that docs/reliability.md says cannot be seen: a row that no
// event accounts for has left its log, a row of the inbox has left its place in the queue, or a
// sign-in has been ended.
var statedLimit = regexp.MustCompile(`^(a row of lethe_(inbox|subscriptions) deleted|lethe_(inbox|subscriptions)\.log changed|lethe_inbox\.number changed|(a row of )?lethe_sign_ins)`)
