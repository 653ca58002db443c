package restoring

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func address(name string) string { return name + "@example.org" }

func who(name string) lethe.Who { return lethe.Who{Names: []string{address(name)}} }

func signIn(name string) lethe.Event {
	return lethe.Event{Action: "user.signed_in", Actor: &lethe.Party{Email: address(name)}}
}

// people has a row for each sign-in.
var people = lethe.Projection{
	Name: "people", Schema: `CREATE TABLE people (log TEXT NOT NULL, seq BIGINT NOT NULL, subject TEXT NOT NULL, email TEXT NOT NULL, PRIMARY KEY (log, seq))`,
	Personal: []lethe.PersonalColumns{{Table: "people", Subject: "subject", Columns: []string{"email"}}},
	Handlers: []lethe.Handler{{Action: "user.signed_in", Apply: func(tables lethe.Tables, e lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO people VALUES ($1, $2, $3, $4)`, e.Log, e.Seq, e.Actor.Subject, e.Actor.Email)
	}}},
}

func short(emails []string) string {
	return strings.NewReplacer("@example.org", "", lethe.Redacted, "-").Replace(strings.Join(emails, " "))
}

// add appends a sign-in for each name.
func (f *fixture) add(names ...string) {
	f.t.Helper()
	var events []lethe.Event
	for _, name := range names {
		events = append(events, signIn(name))
	}
	testkit.Must(f.log.Append(f.ctx, events...))(f.t)
}

func (f *fixture) search(query string) (events []lethe.StoredEvent, _ error) {
	for event, err := range f.log.Search(f.ctx, lethe.Query{Text: query, OldestFirst: true}) {
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// names lists who signed in, with a dash for someone who cannot be read.
func (f *fixture) names() string {
	f.t.Helper()
	var emails []string
	for _, event := range testkit.Must(f.search("action:user.signed_in"))(f.t) {
		emails = append(emails, event.Actor.Email)
	}
	return short(emails)
}

// projected is names, from the projection.
func (f *fixture) projected() string {
	f.t.Helper()
	rows, err := f.store.DB().Query(`SELECT email FROM people WHERE log = $1 ORDER BY seq`, f.log.Name())
	testkit.Check(f.t, err)
	defer rows.Close()
	var emails []string
	for rows.Next() {
		emails = append(emails, "")
		testkit.Check(f.t, rows.Scan(&emails[len(emails)-1]))
	}
	testkit.Check(f.t, rows.Err())
	return short(emails)
}

func (f *fixture) size() int64 { return testkit.Must(f.log.Info(f.ctx))(f.t).Events }

func (f *fixture) subject(name string) string {
	f.t.Helper()
	return testkit.Must(f.log.Person(f.ctx, who(name)))(f.t).Subjects[0].ID
}

func (f *fixture) erase(name string) lethe.Receipt {
	f.t.Helper()
	return testkit.Must(f.log.Erase(f.ctx, who(name), ""))(f.t)
}

func (f *fixture) checkpoint() []byte {
	f.t.Helper()
	return testkit.Must(f.log.Checkpoint(f.ctx))(f.t)
}

func (f *fixture) keep(policy lethe.Retention) {
	f.t.Helper()
	testkit.Check(f.t, f.log.SetRetention(f.ctx, policy))
}

// prune moves the events so far to a segment. The log must keep events for a day.
func (f *fixture) prune() {
	f.t.Helper()
	f.advance(2 * day)
	testkit.Must(f.log.Append(f.ctx, lethe.Event{Action: "day.began"}))(f.t)
	f.checkpoint()
	if pruned := testkit.Must(f.log.Prune(f.ctx, lethe.PruneOptions{}))(f.t); pruned.Pruned == 0 {
		f.t.Fatalf("nothing was pruned: %s", pruned.Reason)
	}
}

// verify checks the log, and its archive alone, as someone who has one public key.
func (f *fixture) verify(publicKey string, kept ...[]byte) (report lethe.Report) {
	f.t.Helper()
	f.checkpoint()
	for _, checkpoint := range append(kept, nil) {
		options := lethe.VerifyOptions{PublicKey: publicKey, Checkpoint: checkpoint}
		report = testkit.Must(f.log.Verify(f.ctx, options))(f.t)
		alone := testkit.Must(lethe.VerifyArchive(f.ctx, f.options().Archive, options))(f.t)
		if !report.OK || !alone.OK {
			f.t.Fatalf("faults: %+v, and in the archive alone: %+v", report.Faults, alone.Faults)
		}
		testkit.Equal(f.t, "the losses that the archive alone states", alone.Losses, report.Losses)
	}
	return report
}

func (f *fixture) backup() []byte {
	f.t.Helper()
	var file bytes.Buffer
	testkit.Must(f.store.Backup(f.ctx, &file, lethe.BackupOptions{}))(f.t)
	return file.Bytes()
}

func (s *site) tryRestore(file []byte) (lethe.Restored, error) {
	return lethe.Restore(s.ctx, s.options(), bytes.NewReader(file), lethe.RestoreOptions{})
}

func (s *site) restore(file []byte) lethe.Restored {
	s.t.Helper()
	return testkit.Must(s.tryRestore(file))(s.t)
}

func (f *fixture) recover() []lethe.Recovery {
	f.t.Helper()
	return testkit.Must(f.store.Recover(f.ctx, lethe.RecoverOptions{}))(f.t)
}

func (f *fixture) tryRotate(ctx context.Context, key string) (lethe.Rotated, error) {
	return f.store.RotateMasterKey(ctx, lethe.RotateOptions{To: masterkey.File(f.path(key)), Location: f.path(key)})
}

func (f *fixture) rotate(key string) lethe.Rotated {
	f.t.Helper()
	rotated := testkit.Must(f.tryRotate(f.ctx, key))(f.t)
	f.key = key
	return rotated
}

func run(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	var problem bytes.Buffer
	command := exec.Command(program, args...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &problem
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &problem)
	}
	return output
}

func (s *site) schema() string {
	return strings.TrimPrefix(testkit.Must(url.Parse(s.database))(s.t).Query().Get("options"), "-csearch_path=")
}

// plainCopy copies the database with its own tools, and returns what puts that copy in a
// site. No store may have a SQLite file open while it is copied.
func (s *site) plainCopy() (putBack func(to *site)) {
	s.t.Helper()
	if !s.isPostgres() {
		content := testkit.Must(os.ReadFile(s.database))(s.t)
		return func(to *site) {
			for _, suffix := range []string{"", "-wal", "-shm"} {
				testkit.Check(to.t, os.RemoveAll(to.database+suffix))
			}
			testkit.Check(to.t, os.WriteFile(to.database, content, 0o600))
		}
	}
	dump := run(s.t, nil, "pg_dump", "--schema", s.schema(), "--dbname", s.database)
	return func(to *site) {
		script := "DROP SCHEMA " + to.schema() + " CASCADE;\n" + strings.ReplaceAll(string(dump), s.schema(), to.schema())
		run(to.t, []byte(script), "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--dbname", to.database)
	}
}

// twin returns a site with a copy of the archive and the keys, and a database that putBack fills.
func (s *site) twin(t *testing.T, putBack func(*site)) *site {
	twin := newSite(t, testdb.SQLite(t))
	if s.isPostgres() {
		twin.database = testdb.Postgres(t)
	}
	twin.key, twin.projections = s.key, s.projections
	twin.elapsed.Store(s.elapsed.Load())
	testkit.Check(t, os.CopyFS(twin.dir, os.DirFS(s.dir)))
	putBack(twin)
	return twin
}
