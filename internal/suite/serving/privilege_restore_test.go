package serving

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func as(application, maintenance string) func(*lethe.Options) {
	return func(o *lethe.Options) { o.Database, o.MaintenanceDatabase = application, maintenance }
}

func TestTheTwoRolesBackUpAndRecover(t *testing.T) {
	s := onPostgres(t)
	application, maintenance := s.withRoles()
	deleting := func(o *lethe.Options) { o.Archive = s.archive.Archive }
	nextKey := masterkey.File(filepath.Join(s.dir, "next.key"))
	testkit.Must(nextKey.Open(t.Context(), true))(t)
	alone := s.serve(server.Options{}, withInviters, deleting, as(application, ""))
	r := s.serve(server.Options{Rotation: lethe.RotateOptions{To: nextKey}}, withInviters, deleting, as(application, maintenance))
	leaver := r.as(account.Reader)
	r.ok("POST events", anaEvent, `{"action":"member.invited","stream":"team-1","actor":{"id":"u_ben","name":"Ben"}}`)
	released := r.want(201, "POST holds", `{"alias":"u_ben","reason":"a lawsuit"}`).get("id").Str
	backup := r.ok("POST /v1/backups").body
	r.ok(checkBackup, backup)
	testkit.Contains(t, r.refused(400, "invalid", "POST /v1/rotations").body, "owns the tables")

	r.ok("POST holds/" + released + "/release")
	r.ok("POST events", `{"action":"member.invited","stream":"team-1","actor":{"id":"u_cleo","name":"Cleo"}}`)
	r.ok("PATCH retention", `{"keep":"1d","archive_keep":"4d"}`)
	for range 2 { // the second expires the first
		r.advance(3 * day)
		r.ok("POST events", `{"action":"tick"}`)
		r.ok("GET checkpoint")
		r.ok("POST prune")
	}
	testkit.Equal(t, "some have expired", r.info().Expired > 0, true)
	r.ok("POST erasures", eraseAna)
	r.ok("POST accounts/" + leaver.id + "/revoke")
	r.ok("POST signing-key")
	held := r.want(201, "POST holds", `{"reason":"an inquiry"}`).get("id").Str
	r.want(201, "POST /v1/logs", `{"name":"newer"}`)
	r.ok("GET /v1/logs/newer/checkpoint")

	options := lethe.Options{Dir: s.dir, Database: application, MaintenanceDatabase: maintenance}
	refused, err := lethe.Restore(t.Context(), options, strings.NewReader(backup), lethe.RestoreOptions{})
	if refused.Done || err == nil || !strings.Contains(err.Error(), "owns the tables") {
		t.Fatalf("a restore as the application's role: %v", err)
	}
	s.putBack(backup)

	// A role that could not finish must not begin, because that gives events up.
	heads := func() string {
		return s.text(`SELECT size || ' ' || epoch FROM lethe_heads JOIN lethe_logs ON number = log WHERE name = 'default'`)
	}
	before := heads()
	testkit.Contains(t, alone.refused(400, "invalid", "POST /v1/recoveries", `{}`).body, "may not delete events")
	testkit.Equal(t, "the head after the refusal", heads(), before)

	r.ok("POST /v1/recoveries")
	testkit.Equal(t, "the projection", s.text(`SELECT string_agg(name, ' ' ORDER BY seq) FROM inviters`), "[redacted] Ben [redacted]")
	testkit.Equal(t, "holds", r.ok("GET holds").get("holds.#.id").Raw, `["`+held+`"]`)
	leaver.at(r.client).refused(401, "unauthorized", "GET events")
	r.ok("POST events", benEvent)
	testkit.Equal(t, "verify", r.ok("POST verify").get("ok").Bool(), true)
}

func TestOnlyTheOwnerDestroysALogAgain(t *testing.T) {
	s := onPostgres(t)
	application, maintenance := s.withRoles()
	owner, r := s.serve(server.Options{}, withInviters), s.serve(server.Options{}, withInviters, as(application, maintenance))
	r.ok("POST events", anaEvent)
	backup := r.ok("POST /v1/backups").body
	owner.ok("POST /v1/destructions", `{"log":"default"}`)
	s.putBack(backup)

	testkit.Contains(t, r.refused(400, "invalid", "POST /v1/recoveries").body, "owns the tables")
	testkit.Lacks(t, r.call("GET export").body, personal...)
	testkit.Equal(t, "destroyed", owner.ok("POST /v1/recoveries").get("recoveries.0.destroyed").Bool(), true)
	testkit.Equal(t, "logs", r.ok("GET /v1/logs").get("logs.#.name").Raw, `["lethe"]`)
}
