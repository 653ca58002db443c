package forwarding

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/cli"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAnAdminKeepsDestinationsThroughTheServer(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h, s := newHook(t), testkit.Must(server.New(r.store, server.Options{Egress: loopback}))(t)
		admin, key, err := testkit.Must(account.New(r.store, account.Options{}))(t).Create(t.Context(), r.log, account.Spec{Name: "ops", Role: account.Admin})
		testkit.Check(t, err)
		call := func(status int, route, body string) string {
			t.Helper()
			method, path, _ := strings.Cut(strings.Replace(route, " d", " /v1/logs/default/d", 1), " ")
			request, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+key)
			request.Header.Set("Idempotency-Key", fmt.Sprint(status, route, len(body)))
			s.ServeHTTP(answer, request)
			testkit.Equal(t, route+" "+answer.Body.String(), answer.Code, status)
			testkit.Lacks(t, answer.Body.String(), pathSecret)
			return answer.Body.String()
		}
		spec := `{"name":"siem","kind":"webhook","url":"` + h.spec("").URL + `"}`
		secret := gjson.Get(call(201, "POST destinations", spec), "secret").Str
		testkit.Equal(t, "a repeat", gjson.Get(call(201, "POST destinations", spec), "[name,secret]").Raw, `["siem"]`)
		call(409, "POST destinations", spec)
		call(400, "PATCH destinations/siem", `{"after":99}`)
		call(400, "PATCH destinations/siem", `{"Personal":true}`)
		call(404, "GET destinations/other", "")
		testkit.Equal(t, "a test", gjson.Get(call(200, "POST destinations/siem/test", ""), "ok").Bool(), true)
		testkit.Check(t, verify(secret, h.take()[0]))
		call(200, "PATCH destinations/siem", `{"personal":true}`)
		call(200, "PATCH destinations/siem", `{"personal": true}`)
		testkit.Equal(t, "the list", gjson.Get(call(200, "GET destinations", ""), "destinations.0.[origin,personal,state,lag]").Raw, `["`+h.URL+`",true,"active",3]`)
		testkit.Contains(t, call(200, "GET /metrics", ""), "lethe_forward_lag_events 3\n", "lethe_forward_failing_destinations 0\n")
		testkit.Lacks(t, string(testdb.Dump(t, r.database)), secret, pathSecret)

		arrived, _ := h.hangAt(t, r.size())
		ctx, stop := context.WithCancel(t.Context())
		listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		wait := meanwhile(func() { testkit.Equal(t, "serving", s.Serve(ctx, listener, nil), nil) })
		<-arrived
		stop()
		wait()

		call(204, "DELETE destinations/siem", "")
		var recorded []string
		for _, event := range r.search("action:lethe.destination.*") {
			testkit.Equal(t, "who, and to what", event.Get("[actor.id,targets.0.name]").Raw, `["`+admin.ID+`","siem"]`)
			recorded = append(recorded, event.Get("[action,data.personal,data.changed]").Raw)
		}
		testkit.Equal(t, "recorded", recorded, []string{
			`["lethe.destination.created",false]`, `["lethe.destination.tested"]`, `["lethe.destination.changed",true,["personal"]]`, `["lethe.destination.deleted",true]`,
		})
	})
}

func TestTheCommandKeepsDestinations(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	run := func(code int, line string) string {
		t.Helper()
		var output bytes.Buffer
		args := append(strings.Fields(line), "--data", r.dir, "--database", r.database)
		testkit.Equal(t, line, cli.Program{}.Run(t.Context(), args, strings.NewReader(""), &output, &output), code)
		testkit.Lacks(t, output.String(), pathSecret)
		return output.String()
	}
	testkit.Contains(t, run(0, "forward list"), "lethe forward create")
	secret := regexp.MustCompile(`whsec_\S+`).FindString(run(0, "forward create siem --kind webhook --action member.* --url "+h.spec("").URL))
	testkit.Contains(t, run(1, "forward test siem"), "the same --egress-allow as the server")
	run(0, "forward test siem --egress-allow 127.0.0.1")
	testkit.Check(t, verify(secret, h.take()[0]))
	testkit.Contains(t, run(0, "forward change siem --new-secret --action="), "whsec_")
	testkit.Equal(t, "actions", len(r.get("siem").Actions), 0)
	testkit.Contains(t, run(2, "forward change siem"), "give a setting")
	run(0, "forward pause siem")
	testkit.Contains(t, run(0, "forward list"), "paused", "pseudonyms")
	run(0, "forward resume siem")
	h.answer(500)
	r.round()
	testkit.Contains(t, run(0, "forward show siem"), "failing", "answered 500", "Next attempt")
	testkit.Contains(t, run(0, "doctor"), "forward test siem")
	run(0, "forward delete siem")
	testkit.Contains(t, run(1, "forward show siem"), "lethe forward list")

	file := filepath.Join(t.TempDir(), "token.txt")
	testkit.Check(t, os.WriteFile(file, []byte("\ufeffthe-token \r\n\r\n"), 0o600))
	run(0, "forward create splunk --kind splunk --secret-file "+file+" --url "+h.URL)
	h.take()
	r.test("splunk")
	testkit.Equal(t, "a token from Windows", h.take()[0].header.Get("Authorization"), "Splunk the-token")
}
