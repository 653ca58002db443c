package users

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	enterprise = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
	anaBySCIM  = `{"userName":"aquist17","externalId":"00u-Quist","name":{"givenName":"Ana","familyName":"Quist"},` +
		`"emails":[{"type":"work","value":"ana.quist@example.org","primary":true}]}`
)

func patch(operations ...string) string {
	return `{"schemas":["urn:ietf:params:scim:api:messages:2.0:PatchOp"],"Operations":[` + strings.Join(operations, ",") + `]}`
}

func filtered(resources, filter string) string {
	return "GET " + resources + "?filter=" + url.QueryEscape(filter)
}

func (c client) refuses(status int, scimType, route string, body ...string) {
	c.t.Helper()
	got := c.want(status, route, body...)
	testkit.Equal(c.t, route+fmt.Sprint(body), []string{got.header.Get("Content-Type"), got.Get("status").Str, got.Get("scimType").Str},
		[]string{"application/scim+json", fmt.Sprint(status), scimType})
	testkit.Lacks(c.t, strings.ToLower(got.Raw), "quist")
}

func TestAUserAsProvidersSendThem(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		okta := r.provider("okta")
		made := okta.want(201, "POST Users", `{"USERNAME":"aquist17","Active":"False","PassWord":"hunter2hunter2","name.givenName":"Ana","id":"mine",
			"urn:ietf:params:scim:schemas:core:2.0:User:password":"hunter2hunter2","urn:acme:User":{"password":"hunter2hunter2"},
			"Emails":[{"Value":"quist.private@example.net"},{"value":"ana.quist@example.org","Primary":"True"}],
			"`+enterprise+`":{"Manager":{"value":"m1","displayName":"Boss Okafor"},"employeeNumber":12345678901234567890}}`)
		id, path := made.id(), "Users/"+made.id()
		testkit.Equal(t, "Location", made.header.Get("Location"), r.url+"/scim/v2/default/"+path)
		testkit.Equal(t, "the extension", made.Get(gjson.Escape(enterprise)).Raw, `{"employeeNumber":"12345678901234567890","manager":{"value":"m1"}}`)
		testkit.Equal(t, "the user", []any{r.user(id).State, r.user(id).Profile, r.keys()}, []any{directory.Disabled, directory.Profile{Name: "Ana", Email: ana.Email, Login: ana.Login}, 1})
		testkit.Equal(t, "events by their other address", len(r.search("person:quist.private@example.net", 0)), 3)
		okta.refuses(409, "uniqueness", "POST Users", `{"userName":"AQUIST17"}`)
		okta.refuses(409, "uniqueness", "POST Users", `{"userName":"other","emails":[{"value":"ANA.quist@example.org"}]}`)

		r.appends(func() { okta.ok("PATCH "+path, patch(`{"op":"Replace","path":"active","value":"True"}`)) }, "user_enabled")
		r.appends(func() { okta.ok("PUT "+path, okta.ok("GET "+path).Raw) })
		r.appends(func() { okta.ok("PATCH "+path, patch(`{"op":"replace","path":"password","value":"hunter2hunter2"}`)) })
		r.forgot("hunter2hunter2", "Boss Okafor")

		put := okta.ok("PUT "+path, `{"userName":"ana.quist@example.org","active":false}`)
		testkit.Equal(t, "after a PUT", []any{put.id(), put.Get("emails").Exists(), r.user(id).State, r.keys()}, []any{id, false, directory.Disabled, 1})
		testkit.Equal(t, "a PUT without active", okta.ok("PUT "+path, anaBySCIM).Get("active").Bool(), false)
		r.update(id, directory.UserChange{Active: new(false)})
		testkit.Equal(t, "someone whom an admin disabled", okta.ok("PATCH "+path, patch(`{"op":"replace","value":{"active":true}}`)).Get("active").Bool(), false)
		okta.want(204, "DELETE "+path)
		r.forgot("uist")
	})
}

func TestPatchesOfAUser(t *testing.T) {
	r := onPostgres(t)
	okta := r.provider("okta")
	id := okta.want(201, "POST Users", anaBySCIM).id()
	extension := gjson.Escape(enterprise)
	for _, c := range [][3]string{
		{`{"OP":"REPLACE","Path":"NAME.FAMILYNAME","Value":"Costa"}`, "name", `{"familyName":"Costa","givenName":"Ana"}`},
		{`{"op":"replace","path":"name","value":{"GivenName":null,"middleName":"B"}}`, "name", `{"familyName":"Quist","middleName":"B"}`},
		{`{"op":"replace","value":{"id":"` + id + `","name.givenName":"Anna","active":"False"}}`, "[id,name.givenName,active]", `["` + id + `","Anna",false]`},
		{`{"op":"add","value":{"` + enterprise + `:department":"Legal"}}`, extension, `{"department":"Legal"}`},
		{`{"op":"add","value":{"` + userSchema + `:title":"Chair"}}`, "title", `"Chair"`},
		{`{"op":"add","value":{"` + strings.ToUpper(enterprise) + `":{"division":"East"}}}`, extension, `{"division":"East"}`},
		{`{"op":"Add","path":"` + enterprise + `:manager","value":"m1"}`, extension, `{"manager":{"value":"m1"}}`},
		{`{"op":"Add","path":"` + enterprise + `:manager.value","value":"m1"}`, extension, `{"manager":{"value":"m1"}}`},
		{`{"op":"Add","path":"manager","value":[{"$ref":"x","value":"m1"}]}`, extension, `{"manager":{"value":"m1"}}`},
		{`{"op":"add","path":"manager","value":"m1"},{"op":"Remove","path":"` + enterprise + `:manager"}`, extension, ``},
		{`{"op":"add","path":"manager","value":"m1"},{"op":"Replace","path":"manager","value":""}`, extension, ``},
		{`{"op":"add","path":"manager","value":"boss@example.org"}`, extension, ``},
		{`{"op":"replace","path":"emails[type eq \"work\"].value","value":"a@example.org"}`, "emails", `[{"primary":true,"type":"work","value":"a@example.org"}]`},
		{`{"op":"remove","path":"emails"},{"op":"replace","path":"Emails[Type EQ \"work\"].Value","value":"a@example.org"}`, "emails", `[{"type":"work","value":"a@example.org"}]`},
		{`{"op":"add","value":{"emails[type eq \"home\"].value":"h@example.org"}}`, "emails.#.type", `["work","home"]`},
		{`{"op":"add","path":"emails","value":[{"value":"n@example.org","primary":true}]}`, "emails.#.primary", `[false,true]`},
		{`{"op":"remove","path":"emails[type eq \"WORK\"].value"}`, "emails", ``},
		{`{"op":"remove","path":"emails[type eq \"home\"]"}`, "emails.#", `1`},
		{`{"op":"remove","path":"emails","value":[{"value":"ana.quist@example.org"}]}`, "emails", ``},
		{`{"op":"add","path":"addresses[type eq \"work\"].locality","value":"Oslo"},{"op":"add","path":"addresses[type eq \"work\"].country","value":"NO"}`,
			"addresses", `[{"country":"NO","locality":"Oslo","type":"work"}]`},
		{`{"op":"add","path":"roles[primary eq \"True\"].value","value":"Admin"}`, "roles", `[{"primary":true,"value":"Admin"}]`},
		{`{"op":"add","path":"urn:acme:2.0:User:shoe","value":"9"}`, "userName", `"aquist17"`},
	} {
		testkit.Equal(t, c[0], okta.ok("PATCH Users/"+id, patch(c[0])).Get(c[1]).Raw, c[2])
		okta.ok("PUT Users/"+id, anaBySCIM)
	}
	r.appends(func() {
		for operation, scimType := range map[string]string{
			`{"op":"move","path":"title"}`: "invalidSyntax", `{"op":"remove"}`: "noTarget", `{"op":"add","value":"quist"}`: "invalidValue",
			`{"op":"add","path":"quist","value":"x"}`: "invalidPath", `{"op":"add","path":"emails[quist","value":"x"}`: "invalidPath",
			`{"op":"add","path":"active","value":"quist"}`: "invalidValue", `{"op":"add","path":"name","value":"quist"}`: "invalidValue",
			`{"op":"remove","path":"userName"}`: "invalidValue", `{"op":"add","path":"emails[type eq \"work\"].value","value":"quist"}`: "invalidValue",
			`{"op":"replace","path":"emails[type sw \"x\"].value","value":"x"}`: "noTarget", `{"op":"add","path":"displayName","value":"quist\u0000"}`: "invalidValue",
			`{"op":"add","path":"emails","value":[[7]]}`: "invalidValue", `"quist"`: "invalidSyntax", `quist`: "invalidSyntax",
		} {
			okta.refuses(400, scimType, "PATCH Users/"+id, patch(`{"op":"add","path":"title","value":"Lost"}`, operation))
		}
		okta.refuses(413, "", "PUT Users/"+id, strings.Repeat(" ", 300<<10))
	})
}

const userSchema = "urn:ietf:params:scim:schemas:core:2.0:User"

func TestFiltersAndPaging(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		okta := r.provider("okta")
		id := okta.want(201, "POST Users", anaBySCIM).id()
		for _, user := range []string{`{"userName":"CORP\\Jörg \"J\" [x]","active":false}`, `{"userName":"third","title":"Chair"}`} {
			okta.want(201, "POST Users", user)
		}
		r.provider("entra").want(201, "POST Users", `{"userName":"another's"}`)
		for filter, want := range map[string]int64{
			`userName eq "AQuist17"`: 1, `USERNAME Eq "aquist17" AND active eq true`: 1, userSchema + `:userName eq "third"`: 1,
			`userName eq "corp\\JÖRG \"j\" [x]"`: 1, `userName eq "corp\\j\u00f6rg \"j\" [x]"`: 1, `userName eq "another's"`: 0, `userName eq ""`: 0, `userName eq "\u0000"`: 0,
			`externalId eq "00u-Quist"`: 1, `externalId eq "00u-quist"`: 0, `id eq "` + id + `"`: 1, `id eq "` + id + `" and manager eq "m1"`: 0,
			`emails[type eq "work"].value eq "Ana.Quist@example.org"`: 1, `emails[type eq "home" and value co "quist"]`: 0, `emails co "@example"`: 1,
			`userName eq "third" or name.familyName sw "qu"`: 2, `not (title pr)`: 2, `title ne "Chair"`: 2, `active eq "False"`: 1,
			`((userName ew "17") or (title pr)) and active eq true`: 2, `meta.lastModified gt "2020-01-01T02:00:00+02:00"`: 3, `meta.created lt "2020-01-01T00:00:00Z"`: 0,
		} {
			list := okta.ok(filtered("Users", filter))
			testkit.Equal(t, filter, []any{list.Get("totalResults").Int(), list.Get("Resources.#").Int(), list.Get("Resources").IsArray()}, []any{want, want, true})
		}
		for _, filter := range []string{``, `quist`, `userName eq quist`, `quist eq "a"`, `active gt true`, `name eq "a"`, `userName[quist pr]`, strings.Repeat("(", 40) + "title pr" + strings.Repeat(")", 40)} {
			okta.refuses(400, "invalidFilter", filtered("Users", filter))
		}
		okta.refuses(400, "invalidValue", `GET Users?filter=userName%zz`)

		all := okta.ok("GET Users").Get("Resources.#.id").Array()
		for _, route := range []string{"GET Users?", filtered("Users", "userName pr") + "&"} {
			for query, want := range map[string]string{
				"startIndex=2&count=1": `[3,2,1,[` + all[1].Raw + `]]`, "startIndex=3": `[3,3,1,[` + all[2].Raw + `]]`,
				"startIndex=9": `[3,9,0,[]]`, "startIndex=-1&count=0": `[3,1,0,[]]`,
			} {
				testkit.Equal(t, route+query, okta.ok(route+query).Get("[totalResults,startIndex,itemsPerPage,Resources.#.id]").Raw, want)
			}
		}
		testkit.Equal(t, "attributes", okta.ok("GET Users/"+id+"?attributes=NAME.givenName,emails.type").Get("[@keys,name,emails]").Raw,
			`[["emails","id","name","schemas"],{"givenName":"Ana"},[{"type":"work"}]]`)
		testkit.Equal(t, "excluded", okta.ok("GET Users/"+id+"?excludedAttributes=name.givenName,emails,id").Get("[@keys,name]").Raw,
			`[["active","externalId","id","meta","name","schemas","userName"],{"familyName":"Quist"}]`)
	})
}

func TestDeleteRemovesOneProvidersLinks(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		okta, entra := r.provider("okta"), r.provider("entra")
		id := r.create(ana).ID
		okta.want(404, "GET Users/"+id)
		entra.refuses(409, "uniqueness", "POST Users", `{"userName":"aquist17","emails":["someone.else@example.org"]}`)
		testkit.Equal(t, "linked by address", okta.want(201, "POST Users", anaBySCIM).id(), id)
		testkit.Equal(t, "linked by a login that is an address", entra.want(201, "POST Users", `{"userName":"ANA.QUIST@example.org"}`).id(), id)
		testkit.Equal(t, "the user", []any{r.user(id).Profile, r.keys()}, []any{ana, 1})
		group := okta.want(201, "POST Groups", `{"displayName":"a","members":[{"value":"`+id+`"}]}`).id()
		r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"],"default_role":"reader"`)
		signedIn := r.with(r.signIn(200, anaClaims).Get("token").Str)

		r.appends(func() { okta.want(204, "DELETE Users/"+id) }, "link_removed")
		okta.want(404, "DELETE Users/"+id)
		signedIn.want(401, "GET retention")
		testkit.Equal(t, "what is left", []any{r.user(id).State, okta.ok("GET Groups/" + group).Get("members").Raw}, []any{directory.Active, "[]"})
		// A new key of the same name is the same provider.
		r.provider("entra").want(204, "DELETE Users/"+id)
		r.forgot("uist")
	})
}

func TestDiscovery(t *testing.T) {
	okta := onPostgres(t).provider("okta")
	testkit.Equal(t, "the configuration", okta.ok("GET ServiceProviderConfig").Get("[patch.supported,filter.supported,changePassword.supported]").Raw, "[true,true,false]")
	testkit.Equal(t, "the resource types", okta.ok("GET ResourceTypes").Get("Resources.#.endpoint").Raw, `["/Users","/Groups"]`)
	testkit.Equal(t, "the schemas", okta.ok("GET Schemas").Get("totalResults").Int(), 3)
	testkit.Equal(t, "attributes", okta.ok("GET Schemas/"+userSchema).Get(`[attributes.#(name=="userName").required,attributes.#(name=="password")]`).Raw, "[true]")
	okta.ok("GET ResourceTypes/Group")
	okta.refuses(404, "", "GET Schemas/other")
}
