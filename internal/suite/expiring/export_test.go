package expiring

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/testkit"
)

// invitations has two people's names in one row.
var invitations = lethe.Projection{
	Name: "invitations", Log: logName,
	Schema: `CREATE TABLE invitations (seq BIGINT PRIMARY KEY, host TEXT, host_name TEXT, guest TEXT, guest_name TEXT)`,
	Personal: []lethe.PersonalColumns{
		{Table: "invitations", Subject: "host", Columns: []string{"host_name"}}, {Table: "invitations", Subject: "guest", Columns: []string{"guest_name"}},
	},
	Handlers: []lethe.Handler{{Action: "member.invited", Apply: func(tables lethe.Tables, e lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO invitations VALUES ($1, $2, $3, $4, $5)`, e.Seq, e.Actor.Subject, e.Actor.Name, e.Targets[0].Subject, e.Targets[0].Name)
	}}},
}

func (f *fixture) export(p person, format export.Format) string {
	f.t.Helper()
	var text strings.Builder
	testkit.Must(export.WritePerson(&text, format, testkit.Must(f.log.ExportPerson(f.ctx, p.who()))(f.t)))(f.t)
	return text.String()
}

func TestAnExportHasAllOfOnePersonAndNothingOfOthers(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(lethe.Retention{Keep: lethe.Day, ContextKeep: lethe.Year})
		invited, nested := ben.does("member.invited"), ana.does("user.login")
		invited.Targets, invited.Data = []lethe.Party{ana.party()}, []byte(`{"note":"Ben Okafor likes Ana Müller","for":"only Ana Müller","big":12345678901234567890}`)
		nested.Context = []byte(`{"ip":"` + ana.ip + `","for":"cleo@example.org"}`)
		f.segment(ana.does("member.joined"), ben.does("member.joined"), invited)
		f.append(nested, ana.writes("ask cleo@example.org"), cleo.writes("ask ana@example.org"), cleo.does("unrelated"),
			ana.writes(`<script>alert(1)</script><img src=x onerror=alert(1)>`), lethe.Event{Action: "<b>bold</b>"}.By(ana.party()))
		f.hold(ana.who())

		text, page := f.export(ana, export.JSON), f.export(ana, export.HTML)
		testkit.Equal(t, "valid JSON", json.Valid([]byte(text)), true)
		testkit.Equal(t, "actions", gjson.Get(text, "events.#.action|@pretty:{\"width\":999}").String(),
			`["member.joined", "member.invited", "user.login", "note.written", "note.written", "note.written", "<b>bold</b>", "lethe.hold_placed"]`+"\n")
		testkit.Equal(t, "tables", gjson.Get(text, "rows.#.table").Raw, `["invitations","members"]`)
		testkit.Equal(t, "the invitation", gjson.Get(text, "rows.0.values.[host_name,guest_name]").Raw, `["[sealed]","Ana Müller"]`)
		for _, copied := range []string{text, page} {
			shows(t, copied, append(ana.values(), "only Ana Müller", "ask ana@example.org", "12345678901234567890")...)
			hides(t, copied, append(append(ben.values(), cleo.values()...), "likes", "unrelated", "case 114")...)
		}
		shows(t, page, "&lt;script&gt;", "&lt;b&gt;bold", "another person", "left out", "Done by you", "Concerns you", "You are mentioned", "Entries of activity: 8.")
		hides(t, page, "<script", "<img", "<b>", "href=", "[sealed]")
	}, members, invitations)
}

func TestAnExportIsRefusedOrCutShortRatherThanWrong(t *testing.T) {
	f := onPostgres(t).open()
	f.keep(lethe.Retention{Keep: lethe.Day})
	f.segment(ana.does("user.login"), ben.does("user.login"), lethe.Event{Action: "user.login"}.By(lethe.Party{ID: "u_other", Email: ben.email}))
	refusal, isAmbiguous := errors.AsType[*lethe.AmbiguousError](testkit.ErrOf(f.log.ExportPerson(f.ctx, ben.who())))
	if !isAmbiguous {
		t.Fatal("a shared address is exported")
	}
	hides(t, string(testkit.Must(json.Marshal(refusal))(t)), ben.id, "u_other")
	failsWith(t, testkit.ErrOf(f.log.ExportPerson(f.ctx, cleo.who())), lethe.ErrUnknownPerson)
	testkit.Equal(t, "rows", gjson.Get(f.export(ana, export.JSON), "rows.#").Raw, "0")

	testkit.Check(t, f.archive.Delete(f.ctx, f.files(".ndjson.zst")[0]))
	var text strings.Builder
	failsWith(t, testkit.ErrOf(export.WritePerson(&text, export.JSON, testkit.Must(f.open().log.ExportPerson(f.ctx, ana.who()))(t))), lethe.ErrDamaged)
	testkit.Equal(t, "a part passes for the whole", json.Valid([]byte(text.String())), false)
}
