package users

import (
	"strings"
	"testing"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/testkit"
)

const anaByAPI = `{"name":"Ana Quist","email":"ana.quist@example.org","login":"aquist17"}`

func TestUsersAndGroupsThroughTheAPI(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		admin, auditor, reader := r.as(account.Admin), r.as(account.Auditor), r.as(account.Reader)
		repeating := admin
		repeating.onceByKey = "first"
		id := repeating.want(201, "POST users", anaByAPI).id()
		testkit.Equal(t, "a repeat", repeating.want(201, "POST users", anaByAPI).id(), id)
		testkit.Lacks(t, admin.want(409, "POST users", anaByAPI).Raw, ana.Email)
		testkit.Equal(t, "keys", r.keys(), 1)
		other := r.create(ben).ID

		group := admin.want(201, "POST groups", `{"name":"Security","add":["`, id, `","`, other, `"]}`).id()
		admin.want(409, "POST groups", `{"name":"SECURITY"}`)
		admin.want(404, "PATCH groups/"+group, `{"name":"Lost","add":["`, nobody, `"]}`)
		admin.want(400, "PATCH groups/"+group, `{"role":"scim"}`)
		r.appends(func() {
			admin.ok("PATCH groups/"+group, `{"role":"auditor","add":["`, id, `"],"remove":["`, other, `"]}`)
		}, "group_set", "member_removed")
		testkit.Equal(t, "members", auditor.ok("GET groups/"+group+"/members").Get("members").Raw, `["`+id+`"]`)

		r.appends(func() {
			testkit.Equal(t, "groups", auditor.ok("GET users/"+strings.ToLower(id)).Get("groups.#.name").Raw, `["Security"]`)
			testkit.Equal(t, "found", auditor.ok("POST users/search", `{"alias":"AQUIST17"}`).id(), id)
			first := auditor.ok("GET users?limit=1")
			second := auditor.ok("GET users?limit=1&cursor=" + first.Get("next_cursor").Str)
			testkit.Equal(t, "pages", []any{first.Get("users.#").Int(), second.Get("users.#").Int(), second.Get("next_cursor").Str}, []any{int64(1), int64(1), ""})
		}, "lethe.user.read", "lethe.user.read", "lethe.user.read", "lethe.user.read")
		for _, route := range []string{"GET users", "GET users/" + id, "POST users/search", "GET provisioning/feed"} {
			reader.want(403, route)
		}
		testkit.Lacks(t, reader.ok("GET events").Raw, ana.Name, ana.Email, ana.Login)

		repeating.onceByKey = "second"
		testkit.Equal(t, "disabled", repeating.ok("PATCH users/"+id, `{"active":false}`).Get("state").Str, "disabled")
		admin.ok("POST erasures", `{"alias":"ana.quist@example.org"}`)
		r.forgot(ana.Name, ana.Email, ana.Login)
		admin.want(409, "PATCH users/"+id, `{"active":true}`)
		testkit.Equal(t, "the deleted", auditor.ok("GET users?state=deleted").Get("users.#.email").Raw, `["[redacted]"]`)
		testkit.Equal(t, "members", auditor.ok("GET groups/"+group+"/members").Get("members").Raw, `[]`)
		admin.want(204, "DELETE groups/"+group)
		admin.want(404, "GET groups/"+group+"/members")
	})
}

func TestAWriterCannotForgeTheDirectorysEvents(t *testing.T) {
	r := onPostgres(t)
	writer, ctx := r.as(account.Writer), t.Context()
	const forged = `"source":"directory","action":"directory.group_set","data":{"group":"` + nobody + `","name":"mine","role":"admin"}}`
	r.create(ana)
	writer.want(400, "POST events", `{`+forged)
	writer.want(400, "POST events", `{"data_version":1,`+forged)

	// Nor does the export of another log's directory become this one's.
	export := `{"seq":1,"recorded_at":"2026-01-01T00:00:00Z","id":"e1","data_version":1,` + forged + "\n"
	testkit.Equal(t, "imported", testkit.Must(importer.Import(ctx, r.log, []string{"-"}, importer.Options{Stdin: strings.NewReader(export)}))(t).Appended, 0)
	testkit.Equal(t, "groups", testkit.Must(r.users.Groups(ctx, directory.GroupQuery{}, directory.Page{}))(t), []directory.Group{})
	testkit.Equal(t, "findings", r.findings(false), nil)
}
