package users

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

// anaWith is her claims, with some more.
func anaWith(claims string) string {
	var all map[string]json.RawMessage
	_ = json.Unmarshal([]byte(strings.TrimSuffix(anaClaims, "}")+","+claims+"}"), &all) // the last of a name counts
	text, _ := json.Marshal(all)
	return string(text)
}

func TestAFirstSignIn(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		admin := r.as(account.Admin)
		r.addProvider(admin, `"trusted_domains":["example.org"]`)
		r.appends(func() { r.signIn(403, anaClaims) })
		r.addProvider(admin, `"trusted_domains":["example.org"],"create_users":true,"roles":{"Security":"auditor","Staff":"reader"}`)
		var first answer
		r.appends(func() { first = r.signIn(200, anaClaims) }, "user_created", "link_set", "signed_in")
		id := first.Get("user").Str
		testkit.Equal(t, "the user", []any{r.user(id).Email, r.keys(), first.Get("role").Str}, []any{ana.Email, 1, ""})
		testkit.Equal(t, "the time", first.Get("signed_in_at").Time().Unix(), r.now().Unix())
		r.with(first.Get("token").Str).want(403, "GET events")

		var second answer
		r.appends(func() { second = r.signIn(200, anaWith(`"groups":["Security","Staff","Other"]`)) }, "signed_in")
		auditor := r.with(second.Get("token").Str)
		auditor.ok("GET users/" + id)
		auditor.want(403, "DELETE users/"+id)
		testkit.Must(r.store.CreateLog(t.Context(), "other"))(t)
		auditor.want(404, "GET /v1/logs/other/events")
		testkit.Equal(t, "the reader, and keys", []any{r.search("action:lethe.user.read", 0)[0].Actor.Subject, r.keys()}, []any{id, 1})
		testkit.Lacks(t, admin.ok("GET providers").Raw, clientSecret)
		r.forgot(clientSecret, auditor.key[len(auditor.key)-20:])

		group := admin.want(201, "POST groups", `{"name":"Privacy","role":"privacy","add":["`, id, `"]}`).id()
		auditor.want(404, "DELETE users/"+nobody)
		admin.ok("PATCH groups/"+group, `{"remove":["`, id, `"]}`)
		auditor.want(403, "DELETE users/"+nobody)
		admin.ok("PATCH groups/"+group, `{"add":["`, id, `"]}`)
		auditor.ok("DELETE users/" + id)
		r.forgot("uist")
		testkit.Equal(t, "a sign-in after the deletion is the same user", r.signIn(200, anaClaims).Get("user").Str == id, false)
	})
}

func TestOnlyAVerifiedAndTrustedAddressFindsAUser(t *testing.T) {
	r := onPostgres(t)
	admin, id := r.as(account.Admin), r.create(ana).ID
	r.addProvider(admin, `"create_users":true,"trusted_domains":["example.net"]`)
	r.appends(func() { r.signIn(403, anaClaims) })
	r.addProvider(admin, `"create_users":true,"trusted_domains":["Example.org"]`)
	r.appends(func() {
		for _, claims := range []string{`"email_verified":false`, `"email_verified":"false"`, `"email_verified":null`, `"email_verified":false,"xms_edov":true`, `"email":"ana.quist@ｅxample.org"`} {
			testkit.Lacks(t, r.signIn(403, anaWith(claims)).Raw, "uist", id)
		}
	})
	testkit.Equal(t, "linked", r.signIn(200, `{"sub":"sub-quist","email":"ANA.QUIST@example.org","xms_edov":true}`).Get("user").Str, id)
	testkit.Equal(t, "found by the link alone", r.signIn(200, `{"sub":"sub-quist"}`).Get("user").Str, id)
	r.signIn(403, anaWith(`"sub":"the address's next owner"`))
	testkit.Equal(t, "keys", r.keys(), 1)

	// A claim to an address must neither reserve it nor lead to its owner's events.
	claimant := r.signIn(200, `{"sub":"claimant","email":"ben.okafor@example.org"}`).Get("user").Str
	testkit.Fails(t, errorOf(r.log.Person(t.Context(), lethe.Who{Names: []string{ben.Email}})), lethe.ErrUnknownPerson)
	outsider := r.signIn(200, `{"sub":"outsider","email":"o@example.net","email_verified":true}`).Get("user").Str
	testkit.Equal(t, "their addresses", r.user(claimant).Email+r.user(outsider).Email, "")
	testkit.Must(r.log.Erase(t.Context(), lethe.Who{Names: []string{"o@example.net"}}, ""))(t)
	testkit.Equal(t, "erased by the link's address", r.user(outsider).State, directory.Deleted)
}

func TestAThinIDTokenIsCompletedFromUserInfo(t *testing.T) {
	r := onPostgres(t)
	id := r.create(ana).ID
	r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"],"roles":{"Security":"auditor"}`)
	thin := func(info string) string {
		return `{"sub":"sub-quist","email":"ana.quist@example.org","userinfo":` + info + `}`
	}
	r.signIn(502, thin(anaWith(`"sub":"someone else"`)))
	r.signIn(403, thin(`{"sub":"sub-quist","email":"another@example.org","email_verified":true}`))
	testkit.Equal(t, "the sign-in", r.signIn(200, thin(anaWith(`"groups":["Security"]`))).Get("[user,role]").Raw, `["`+id+`","auditor"]`)
}

func TestWhatEndsASignInOnEveryReplica(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		admin, other, id := r.as(account.Admin), r.open(), r.create(ana).ID
		const settings = `"trusted_domains":["example.org"],"default_role":"reader"`
		r.addProvider(admin, settings)
		for _, end := range []func(user client){
			func(user client) { user.want(204, "POST /auth/sign-out") },
			func(user client) {
				r.update(id, directory.UserChange{Active: new(false)})
				user.want(401, "GET retention")
				r.signIn(403, anaClaims)
				r.update(id, directory.UserChange{Active: new(true)})
			},
			func(client) { r.addProvider(admin, settings+`,"scopes":["groups"]`) },
			func(user client) {
				admin.want(204, "DELETE providers/okta")
				user.want(401, "GET retention")
				r.addProvider(admin, settings)
			},
			func(client) { r.exec(`UPDATE lethe_sign_ins SET role = 'admin'`) },
			func(client) { r.advance(directory.SignInPeriod) },
			func(client) { admin.ok("DELETE users/" + id) },
		} {
			user := other.with(r.signIn(200, anaClaims).Get("token").Str)
			user.ok("GET retention")
			other.with(user.key+"A").want(401, "GET retention")
			end(user)
			user.want(401, "GET retention")
		}
		r.advance(2 * day)
		r.server.Round(t.Context())
		testkit.Equal(t, "sign-ins after a sweep", r.count("lethe_sign_ins"), 0)
	})
}

func TestStateNonceAndPKCE(t *testing.T) {
	r := onPostgres(t)
	admin := r.as(account.Admin)
	r.addProvider(admin, `"create_users":true`)
	b, stranger := newBrowser(t), newBrowser(t)
	r.appends(func() {
		start := b.visit(302, r.url+"/auth/default/okta/start")
		asked := testkit.Must(url.Parse(start.header.Get("Location")))(t).Query()
		testkit.Equal(t, "the request", []any{asked.Get("code_challenge_method"), len(asked.Get("nonce")), strings.HasSuffix(start.header.Get("Set-Cookie"), "HttpOnly; SameSite=Lax")}, []any{"S256", 43, true})

		back := b.authorize(r, anaClaims)
		stranger.visit(400, back)
		own := testkit.Must(url.Parse(stranger.authorize(r, anaClaims)))(t).Query()
		stranger.visit(400, back)
		// With a state of their own, a stolen code lacks its verifier.
		stolen := testkit.Must(url.Parse(back))(t)
		own.Set("code", stolen.Query().Get("code"))
		stolen.RawQuery = own.Encode()
		testkit.Equal(t, "the provider's refusal", strings.Contains(stranger.visit(502, stolen.String()).Raw, "invalid_grant"), true)

		back = b.authorize(r, anaClaims)
		r.advance(10 * time.Minute)
		b.visit(400, back)
		b.visit(403, strings.Replace(b.authorize(r, anaClaims), "code=", "error=access_denied&was=", 1))
		for _, claims := range []string{`"nonce":"other"`, `"aud":"other"`, `"azp":"other"`, `"iss":"https://other.example.net"`, `"exp":1`} {
			testkit.Lacks(t, r.signIn(502, anaWith(claims)).Raw, "uist")
		}
		r.signIn(403, anaWith(`"sub":""`))
		testkit.Equal(t, "no provider, and no log", b.visit(404, r.url+"/auth/default/other/start").Raw, b.visit(404, r.url+"/auth/other/okta/start").Raw)
	})
	// Another replica finishes it, once.
	back := strings.Replace(b.authorize(r, anaClaims), r.url, r.open().url, 1)
	b.visit(200, back)
	b.visit(400, back)

	for _, settings := range []string{`"issuer":"https://other.example.net"`, `"issuer":"http://example.net"`, `"issuer":"` + issuer + `","default_role":"owner"`} {
		admin.want(400, "POST providers", `{"name":"okta","client_id":"c",`, settings, `}`)
	}
}

func TestALoopbackIssuerNeedsTheOperatorsLeave(t *testing.T) {
	r := onPostgres(t)
	r.addProvider(r.as(account.Admin), `"create_users":true`)
	refusal := newBrowser(t).visit(502, r.serve(server.Options{}).url+"/auth/default/okta/start")
	testkit.Equal(t, "the setting is named", strings.Contains(refusal.Raw, "egress-allow"), true)
}
