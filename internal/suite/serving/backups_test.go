package serving

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

const checkBackup = "POST /v1/restores?dry_run=true"

// actors lists the ids of those who did something to the whole store.
func (c client) actors(action string) string {
	c.t.Helper()
	var ids []string
	for _, id := range c.ok("GET /v1/logs/lethe/events?q=action:lethe." + action).get("events.#.actor.id").Array() {
		ids = append(ids, id.Str)
	}
	return strings.Join(ids, " ")
}

// putBack leaves the database as a backup has it, and behind the archive, as the database's
// own tools would. The recovery that a restore goes on to is kept from its first write.
func (s *site) putBack(backup string, changes ...func(*lethe.Options)) {
	s.t.Helper()
	options := lethe.Options{Dir: s.dir, Database: s.database, Archive: s.archive, Now: s.now}
	for _, change := range changes {
		change(&options)
	}
	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()
	opens := 0
	options.MasterKey = watchedKey{masterkey.File(filepath.Join(s.dir, "master.key")), func() {
		if opens++; opens == 4 { // after the check, the load and the old store
			stop()
		}
	}}
	restored, err := lethe.Restore(ctx, options, strings.NewReader(backup), lethe.RestoreOptions{})
	if !restored.Done || err == nil {
		s.t.Fatalf("the restore did not stop before its recovery: %+v, %v", restored, err)
	}
}

type watchedKey struct {
	masterkey.Source
	onOpen func()
}

func (k watchedKey) Open(ctx context.Context, newStore bool) (masterkey.Key, error) {
	k.onOpen()
	return k.Source.Open(ctx, newStore)
}

func TestABackupIsDownloadedAndChecked(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", anaEvent)
		backup := r.ok("POST /v1/backups")
		testkit.Equal(t, "the type", backup.header.Get("Content-Type"), "application/octet-stream")
		testkit.Lacks(t, backup.body, personal...)
		testkit.Equal(t, "who took it", r.actors("backup.started"), r.id)

		r.ok("POST events", benEvent)
		checked := r.ok(checkBackup, backup.body)
		testkit.Equal(t, "what it would undo", checked.get("behind.#(log==\"default\").newest").Int(), 2)
		testkit.Equal(t, "done", checked.get("done").Raw, "false")
		testkit.Equal(t, "who checked it", r.actors("backup.checked"), r.id)

		before := r.size()
		stranger := newSite(t, testdb.SQLite(t)).serve(server.Options{}).ok("POST /v1/backups").body
		for words, file := range map[string]string{
			"cut short": backup.body[:len(backup.body)-1], "damaged": backup.body + "x", "is not what": "", "was made with the key": stranger,
		} {
			testkit.Contains(t, r.refused(422, "unrestorable", checkBackup, file).body, words)
		}
		r.refused(409, "not_restoring", "POST /v1/restores?replace=true", backup.body)
		testkit.Equal(t, "events after the refusals", r.size(), before)
	})
}

// afterFirstWrite runs a function once the answer has begun.
type afterFirstWrite struct {
	http.ResponseWriter
	then *func()
}

func (w afterFirstWrite) Write(content []byte) (int, error) {
	n, err := w.ResponseWriter.Write(content)
	if then := *w.then; then != nil {
		*w.then = nil
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		then()
	}
	return n, err
}

func TestABackupThatStopsCannotPassForAWholeOne(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		leaver := r.keyIn(testkit.Must(r.store.OwnLog(t.Context()))(t), account.Admin)
		revoke := func() { r.ok("POST /v1/logs/lethe/accounts/" + leaver.id + "/revoke") }
		slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			r.server.ServeHTTP(afterFirstWrite{w, &revoke}, request)
		}))
		defer slow.Close()
		part, err := leaver.at(newClient(t, slow.URL)).try("POST /v1/backups", "")
		if part.status != 200 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("got %d and %v, want a download that breaks off", part.status, err)
		}
		r.refused(422, "unrestorable", checkBackup, part.body)
	})
}

func TestRecoveringOverHTTP(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		own := testkit.Must(r.store.OwnLog(t.Context()))(t)
		revoked, deleted, auditor, tenant := r.keyIn(own, account.Admin), r.keyIn(own, account.Admin), r.keyIn(own, account.Auditor), r.as(account.Admin)
		r.ok("POST events", anaEvent)
		backup := r.ok("POST /v1/backups").body
		newer := r.keyIn(own, account.Admin)
		r.ok("POST /v1/logs/lethe/accounts/" + revoked.id + "/revoke")
		r.ok("POST /v1/logs/lethe/signing-key") // the next notice is in an epoch that the backup does not know
		r.want(204, "DELETE /v1/logs/lethe/accounts/"+deleted.id)
		r.ok("POST erasures", eraseAna)
		r.putBack(backup)

		forged := r.withKey(r.key[:len(r.key)-8] + "AAAAAAAA")
		for _, route := range []string{"GET events", "POST /v1/backups", "POST /v1/rotations", "GET /v1/logs"} {
			r.refused(503, "behind_archive", route)
		}
		for _, body := range []string{`{"dry_run":true}`, `{}`} {
			for _, caller := range []client{revoked, deleted, newer, forged} {
				caller.refused(401, "unauthorized", "POST /v1/recoveries", body)
			}
			auditor.refused(403, "forbidden", "POST /v1/recoveries", body)
			tenant.refused(403, "forbidden", "POST /v1/recoveries", body)
		}
		testkit.Equal(t, "the plan", r.ok("POST /v1/recoveries", `{"dry_run":true}`).get("recoveries.#.log").Raw, `["default","lethe"]`)
		r.refused(503, "behind_archive", "GET events")

		// One that stops half way leaves the store's own log closed, and the same keys out.
		r.archive.refuse("checkpoints")
		r.refused(503, "unavailable", "POST /v1/recoveries")
		r.archive.mend()
		revoked.refused(401, "unauthorized", "POST /v1/recoveries")

		testkit.Equal(t, "erased again", r.ok("POST /v1/recoveries").get("recoveries.0.erased").Int(), 1)
		testkit.Lacks(t, r.ok("GET export").body, personal...)
		testkit.Equal(t, "who recovered", []string{r.actors("recovered"), r.search("action:lethe.recovered")[0].Get("actor.id").Str}, []string{r.id, r.id})
		deleted.refused(401, "unauthorized", "GET /v1/logs")
		testkit.Equal(t, "a second time", r.ok("POST /v1/recoveries").get("recoveries").Raw, "[]")
		testkit.Equal(t, "verify", r.ok("POST verify").get("ok").Bool(), true)
	})
}

func TestRotatingOverHTTP(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		path := filepath.Join(s.dir, "next.key")
		plain, r := s.serve(server.Options{}), s.serve(server.Options{Rotation: lethe.RotateOptions{To: masterkey.File(path), Location: path}})
		r.ok("POST events", anaEvent)
		old := r.ok("POST /v1/backups").body
		plain.refused(409, "no_next_key", "POST /v1/rotations")
		testkit.Lacks(t, r.refused(503, "unavailable", "POST /v1/rotations").body, s.dir)
		if _, err := os.Stat(path); err == nil {
			t.Fatal("the server made a key")
		}
		testkit.Must(masterkey.File(path).Open(t.Context(), true))(t)
		r.refused(400, "invalid", "POST /v1/rotations", `{"to":"other.key"}`)
		r.refused(400, "invalid", "POST /v1/rotations?to=other.key")

		rotated := r.ok("POST /v1/rotations")
		testkit.Lacks(t, rotated.body, s.dir, strings.TrimSpace(string(testkit.Must(os.ReadFile(path))(t))))
		testkit.Equal(t, "a second time", r.ok("POST /v1/rotations").get("from").Str, rotated.get("to").Str)
		testkit.Equal(t, "who rotated", r.actors("master_key.rotated"), r.id)
		testkit.Contains(t, plain.ok("GET events").body, "Ana Quist")
		testkit.Contains(t, plain.refused(422, "unrestorable", checkBackup, old).body, rotated.get("from").Str)
		testkit.Equal(t, "the key of a new backup", plain.ok(checkBackup, plain.ok("POST /v1/backups").body).get("master_key").Str, rotated.get("to").Str)

		s.exec(`UPDATE lethe_store SET next_check = key_check`) // as while one is under way
		before := r.size()
		r.refused(409, "rotating", "POST /v1/backups")
		testkit.Equal(t, "events after the refusal", r.size(), before)
	})
}

// awaitRestore starts a server for one restore, as whose client it has the token.
func (s *site) awaitRestore() *process {
	s.t.Helper()
	command, printed := s.command("serve", "--restore", "--listen", "127.0.0.1:0"), &lines{}
	command.Stdout = printed
	p := launch(s.t, command).listening()
	eventually(s.t, "the token is printed", func() bool { return strings.HasSuffix(printed.String(), "\n") })
	p.key = strings.TrimSpace(printed.String())
	return p
}

func TestTheBinaryRotatesAndRestoresOverHTTP(t *testing.T) {
	s := onPostgres(t)
	target := s.database
	s.database = testdb.SQLite(t)
	if text, err := s.command("serve", "--listen", "127.0.0.1:0", "--next-master-key", "next.key").CombinedOutput(); err == nil || !strings.Contains(string(text), "a key that exists") {
		t.Fatalf("with a next key that is missing: %v, %s", err, text)
	}
	testkit.Must(masterkey.File(filepath.Join(s.dir, "next.key")).Open(t.Context(), true))(t)
	p := s.start("--next-master-key", "next.key")
	admin := s.admin(p)
	admin.ok("POST events", anaEvent, benEvent)
	admin.ok("POST /v1/rotations")
	p.stop()
	p = s.start("--next-master-key", "next.key")
	p.await("the store has been rotated")
	admin = admin.at(p.client)
	backup := admin.ok("POST /v1/backups").body
	admin.ok("POST erasures", eraseAna)
	p.stop()
	testkit.Check(t, os.Rename(filepath.Join(s.dir, "next.key"), filepath.Join(s.dir, "master.key")))

	p = s.awaitRestore()
	testkit.Contains(t, p.refused(409, "not_empty", "POST /v1/restores", backup).body, "replace=true")
	replacing := p.ok("POST /v1/restores?replace=true", backup)
	testkit.Equal(t, "replaced", []any{replacing.get("replaces").Bool(), p.exitCode()}, []any{true, 0})
	earlier := p.key

	s.database = target
	p = s.awaitRestore()
	for _, key := range []string{"", admin.key, earlier} {
		caller := p.client
		caller.key = key
		caller.refused(401, "unauthorized", "POST /v1/restores", backup)
	}
	p.refused(404, "not_found", "GET /v1/logs")
	p.refused(422, "unrestorable", "POST /v1/restores", backup[:len(backup)-1])
	testkit.Equal(t, "a dry run", p.ok(checkBackup, backup).get("done").Bool(), false)
	testkit.Equal(t, "done", p.ok("POST /v1/restores", backup).get("done").Bool(), true)
	testkit.Equal(t, "the exit code", p.exitCode(), 0)
	testkit.Lacks(t, p.logged.String(), p.key)

	restorer := p.await("listening").Get("caller").Str
	p = s.start()
	admin = admin.at(p.client)
	exported := admin.ok("GET export").body
	testkit.Lacks(t, exported, personal...)
	testkit.Contains(t, exported, "ben@example.org")
	testkit.Equal(t, "who restored", admin.actors("backup.restored"), restorer)
	p.stop()
	s.run("verify")
}

func TestARestoreTokenIsGoodOnce(t *testing.T) {
	r := onPostgres(t).serve(server.Options{})
	backup := r.ok("POST /v1/backups").body
	restoring := testkit.Must(server.NewRestoring(lethe.Options{Dir: r.dir, Database: r.database}, server.Options{}))(t)
	listening := httptest.NewServer(restoring)
	defer listening.Close()
	bearer := r.withKey(restoring.Token).at(newClient(t, listening.URL))
	testkit.Equal(t, "logs that its own event leaves behind", bearer.ok("POST /v1/restores?replace=true", backup).get("behind").Raw, "[]")
	bearer.refused(401, "unauthorized", "POST /v1/restores?replace=true", backup)
	bearer.refused(401, "unauthorized", checkBackup, backup)
}
