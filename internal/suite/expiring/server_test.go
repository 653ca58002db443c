package expiring

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

// client calls a server with one key.
type client struct {
	*fixture
	server *server.Server
	key    string
}

func (f *fixture) serve() client {
	return client{fixture: f, server: testkit.Must(server.New(f.store, server.Options{}))(f.t)}
}

func (c client) as(role account.Role, log *lethe.Log) client {
	c.t.Helper()
	var err error
	_, c.key, err = testkit.Must(account.New(c.store, account.Options{}))(c.t).Create(c.ctx, log, account.Spec{Name: string(role), Role: role, AllLogs: log.Name() == lethe.OwnLogName})
	testkit.Check(c.t, err)
	return c
}

// call takes a route such as "GET events", below the log unless it starts with a slash.
func (c client) call(status int, route, body string, headers ...string) *httptest.ResponseRecorder {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/v1/logs/" + logName + "/" + path
	}
	request, answer := httptest.NewRequestWithContext(c.ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+c.key)
	if len(headers) > 0 {
		request.Header.Set(headers[0], headers[1])
	}
	if c.server.ServeHTTP(answer, request); answer.Code != status {
		c.t.Fatalf("%s: got %d, want %d: %s", route, answer.Code, status, answer.Body)
	}
	return answer
}

func (c client) json(status int, route, body string, headers ...string) gjson.Result {
	c.t.Helper()
	return gjson.Parse(c.call(status, route, body, headers...).Body.String())
}

func TestHoldsAndExportsOverHTTP(t *testing.T) {
	f := onPostgres(t).open()
	f.append(ana.does("user.login"), ben.does("user.login"))
	officer, auditor := f.serve().as(account.Privacy, f.log), f.serve().as(account.Auditor, f.log)
	const aboutAna = `{"alias":"ana@example.org","reason":"case 114"}`
	for _, route := range []string{"POST holds", "GET holds", "POST holds/x/release", "POST subjects/export"} {
		auditor.call(403, route, "")
	}
	for _, body := range []string{`{}`, `{"reason":" "}`, `{"reason":"r","subjects":[]}`, `{"reason":"r","alias":""}`, `{"reason":"r","source":"app"}`} {
		officer.call(400, "POST holds", body)
	}
	officer.call(404, "POST holds", `{"reason":"r","alias":"nobody"}`)
	testkit.Equal(t, "no holds", officer.json(200, "GET holds", "").Get("[holds,waiting]").Raw, "[[],[]]")
	id := officer.json(201, "POST holds", aboutAna, "Idempotency-Key", "1").Get("id").Str
	testkit.Equal(t, "a repeat", officer.json(201, "POST holds", aboutAna, "Idempotency-Key", "1").Get("id").Str, id)
	testkit.Equal(t, "holds in the way", auditor.json(200, "POST subjects/search", `{"alias":"u_ana17"}`).Get("holds.0").Str, id)
	testkit.Equal(t, "the receipt", officer.json(200, "POST erasures", aboutAna).Get("[state,erased_at]").Raw, `["held"]`)
	testkit.Equal(t, "the list", officer.json(200, "GET holds", "").Get("[holds.#.reason,waiting.#]").Raw, `[["case 114"],1]`)

	for format, mediaType := range map[string]string{"json": "application/json", "html": "text/html"} {
		answer := officer.call(200, "POST subjects/export?format="+format, `{"alias":"ana@example.org"}`)
		shows(t, answer.Body.String(), ana.values()...)
		hides(t, answer.Body.String(), ben.values()...)
		shows(t, answer.Header().Get("Content-Type")+answer.Header().Get("Content-Disposition"), mediaType, "attachment")
	}
	officer.call(404, "POST subjects/export", `{"alias":"nobody"}`)
	testkit.Equal(t, "recorded reads", []int{len(f.search("action:lethe.holds.read")), len(f.search("action:lethe.subject.exported"))}, []int{1, 2})
	hides(t, f.text("action:lethe.holds.read,lethe.subject.exported"), append(ana.values(), "case 114")...)

	for range 2 {
		testkit.Equal(t, "the release", officer.json(200, "POST holds/"+id+"/release", "", "Idempotency-Key", "2").Get("erasures.0.state").Str, "complete")
	}
	officer.call(404, "POST holds/"+id+"/release", "")
	f.isUnknown(ana)
}

func TestExpiryAndDestructionOverHTTP(t *testing.T) {
	f := onPostgres(t).open()
	admin, operator := f.serve().as(account.Admin, f.log), f.serve().as(account.Admin, testkit.Must(f.store.OwnLog(f.ctx))(t))
	admin.call(400, "PATCH retention", `{"archive_keep":"10d"}`)
	admin.call(400, "PATCH retention", `{"keep":"11d","archive_keep":"10d"}`)
	admin.call(400, "PATCH retention", `{"context_keep":"soon"}`)
	admin.call(200, "PATCH retention", `{"keep":"1d","archive_keep":"10d"}`)
	testkit.Equal(t, "the policy", admin.json(200, "PATCH retention", `{"context_keep":"5d"}`).Get("[keep,archive_keep,context_keep]").Raw, `["1d","10d","5d"]`)
	testkit.Equal(t, "the first segment", f.segment(ana.does("user.login")), 4)
	f.advance(9 * day)
	testkit.Equal(t, "the prune", admin.json(200, "POST prune", "").Get("[expired,expired_subjects,expired_days]").Raw, "[4,1,1]")
	for _, route := range []string{"GET events", "POST verify", "GET doctor", "GET /v1/logs/default"} {
		testkit.Equal(t, route, admin.json(200, route, "").Get("expired").Int(), 4)
	}
	testkit.Equal(t, "the export's header", admin.call(200, "GET export", "").Header().Get("Lethe-Expired"), "4")
	testkit.Equal(t, "a proof", admin.json(410, "GET proofs/inclusion/4", "").Get("code").Str, "expired")

	const destroy, body = "POST /v1/destructions", `{"log":"default"}`
	admin.call(403, destroy, body)
	operator.call(400, destroy, `{"log":"lethe"}`)
	hold := f.hold(lethe.Who{})
	testkit.Equal(t, "under a hold", operator.json(409, destroy, body).Get("code").Str, "held")
	f.release(hold)
	testkit.Equal(t, "a repeat", operator.json(200, destroy, body, "Idempotency-Key", "1").Raw, operator.json(200, destroy, body, "Idempotency-Key", "1").Raw)
	operator.call(404, destroy, body)
	operator.call(404, "GET events", "")
	admin.call(401, "GET events", "")
}
