package evidence

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/report"
)

// section returns one part of a page.
func section(page, id string) string {
	_, rest, _ := strings.Cut(page, `<section id="`+id+`"`)
	rest, _, _ = strings.Cut(rest, "</section>")
	return rest
}

func (f *fixture) report(options report.Options) (string, lethe.Report) {
	var page strings.Builder
	verified := testkit.Must(report.Write(f.t.Context(), &page, f.log, options))(f.t)
	return page.String(), verified
}

func TestTheReportCoversItsPeriod(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		hold := func(names ...string) string {
			return testkit.Must(f.log.PlaceHold(ctx, lethe.Who{Names: names}, "the Okoro case"))(t).ID
		}
		read := func(by lethe.Party, name, data string) {
			testkit.Check(t, f.log.RecordActivity(lethe.WithCaller(ctx, by), lethe.Activity{Name: name, Data: json.RawMessage(data)}))
		}
		f.add(2, "login", ana)
		f.add(1, "login", ben)
		testkit.Check(t, f.log.SetRetention(ctx, lethe.Retention{Keep: 9 * lethe.Day}))
		ended, standing := hold(), hold(ben.Email)
		testkit.Must(f.log.ReleaseHold(ctx, ended))(t)
		read(lethe.Party{Type: "account", ID: "too-early"}, "events.read", "{}")

		f.clock.Advance(day)
		options := report.Options{Since: f.clock.Now()}
		f.pruneAfter(3*day, lethe.Retention{Keep: 2 * lethe.Day})
		erased, held := f.erase(ana.Email), f.erase(ben.Email)
		read(*ben, "events.read", "{}")
		read(*ben, "events.read", "{}")
		read(lethe.Party{Type: "account", ID: "<script>alert(1)</script>", Name: "Cara Diaz"}, "subject.read", "{}")
		read(lethe.Party{Type: "account", ID: "only-pseudonyms"}, "events.exported", `{"pseudonyms":true}`)

		f.clock.Advance(day)
		options.Until = f.clock.Now()
		testkit.Check(t, f.log.SetRetention(ctx, lethe.Retention{Keep: 77 * lethe.Day}))
		late := hold()
		testkit.Must(f.log.ReleaseHold(ctx, standing))(t)

		page, verified := f.report(options)
		passes(t, verified)
		testkit.Lacks(t, page, slices.Concat(anas, bens, []string{"Okoro", "Cara", "letter", "<script", "src=", "too-early", "only-pseudonyms", "77d", ended, late, "Released"})...)
		testkit.Contains(t, section(page, "verification"), "Verification passed")
		testkit.Contains(t, section(page, "policy"), "<td>9d</td><td>2d</td>", "from 9d to 2d")
		testkit.Contains(t, section(page, "prunes"), "Moved events 1 to")
		testkit.Contains(t, section(page, "erasures"), "Erased subject "+erased.Subjects[0], "Asked to erase subject "+held.Subjects[0])
		testkit.Contains(t, section(page, "holds"), standing+" on subject "+held.Subjects[0]+", before the period")
		testkit.Contains(t, section(page, "reads"), "subject "+held.Subjects[0], `"Times">2<`, "&lt;script&gt;")

		testkit.Check(t, f.store.Close())
		testkit.Check(t, os.Remove(testkit.Must(filepath.Glob(f.archiveDir() + "/logs/*/1/data/*.ndjson.zst"))(t)[0]))
		f.open()
		page, verified = f.report(options)
		fails(t, verified, "is missing")
		testkit.Contains(t, section(page, "verification"), "Verification failed", "is missing", "may lack entries")
	})
}

func TestEvidenceOverHTTP(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	f.add(2, "login", ana)
	listening := httptest.NewServer(testkit.Must(server.New(f.store, server.Options{}))(t))
	defer listening.Close()
	accounts := testkit.Must(account.New(f.store, account.Options{}))(t)
	as := func(role account.Role) (string, func(status int, request, body string) string) {
		created, key, err := accounts.Create(t.Context(), f.log, account.Spec{Name: "Cara Diaz " + string(role), Role: role})
		testkit.Check(t, err)
		return created.ID, func(status int, line, body string) string {
			t.Helper()
			method, path, _ := strings.Cut(line, " ")
			request := testkit.Must(http.NewRequestWithContext(t.Context(), method, listening.URL+"/v1/logs/default/"+path, strings.NewReader(body)))(t)
			request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
			response, err := listening.Client().Do(request)
			testkit.Check(t, err)
			defer response.Body.Close()
			testkit.Equal(t, line, response.StatusCode, status)
			return string(testkit.Must(io.ReadAll(response.Body))(t))
		}
	}
	_, reader := as(account.Reader)
	id, auditor := as(account.Auditor)
	_, privacy := as(account.Privacy)
	reader(403, "GET bundle", "")
	reader(403, "GET report", "")
	auditor(400, "GET bundle?last=99", "")
	auditor(400, "GET report?since=soon", "")
	auditor(400, "POST verify", `{"witnesses":["nobody"]}`)
	testkit.Equal(t, "exports that were refused", f.search(lethe.Query{Text: "action:lethe.events.exported"}), "")

	testkit.Lacks(t, f.read([]byte(auditor(200, "GET bundle", ""))), append(anas, "exported")...)
	testkit.Contains(t, section(auditor(200, "GET report", ""), "reads"), "None recorded")
	testkit.Contains(t, f.read([]byte(auditor(200, "GET bundle?disclose=true&last=2", ""))), anas...)
	auditor(200, "GET bundle?q=actor:"+ana.ID, "")
	testkit.Equal(t, "exports", strings.Count(f.search(lethe.Query{Text: "action:lethe.events.exported data.format:bundle"}), "\n"), 3)
	page := auditor(200, "GET report?since=7d", "")
	testkit.Contains(t, section(page, "reads"), "account "+id, `"Times">2<`)
	testkit.Lacks(t, page, "Cara")

	var receipt lethe.Receipt
	testkit.Check(t, json.Unmarshal([]byte(privacy(200, "POST erasures", `{"alias":"ana@example.org"}`)), &receipt))
	passes(t, testkit.Must(lethe.VerifyReceipt([]byte(receipt.Signed), f.trust))(t))
}
