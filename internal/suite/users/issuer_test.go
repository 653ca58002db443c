package users

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAResponseMustNameItsOwnIssuer(t *testing.T) {
	r := onPostgres(t)
	r.addProvider(r.as(account.Admin), `"create_users":true`)
	b, own := newBrowser(t), "&iss="+url.QueryEscape(issuer)
	r.appends(func() {
		for _, named := range []string{"&iss=https://other.example.net", "&iss=", own + "/", own + "&iss=other"} {
			refusal := b.visit(502, b.authorize(r, anaClaims)+named).Raw
			testkit.Equal(t, named+" is another issuer", strings.Contains(refusal, "names another issuer"), true)
		}
		denied := func() string {
			return strings.Replace(b.authorize(r, anaClaims), "code=", "error=access_denied&was=", 1)
		}
		testkit.Lacks(t, b.visit(502, denied()+"&iss=https://other.example.net").Raw, "access_denied", "other.example.net")
		b.visit(403, denied()+own)
	})
	b.visit(200, b.authorize(r, anaClaims)+own)
	b.visit(200, b.authorize(r, anaClaims))
}

func TestAProviderThatPromisesToNameItselfMust(t *testing.T) {
	var exchanges atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			exchanges.Add(1)
			http.Error(w, "no such code", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","jwks_uri":"%[1]s/keys",
			"authorization_response_iss_parameter_supported":true}`, "http://"+r.Host)
	}))
	defer provider.Close()
	r, b := onPostgres(t), newBrowser(t)
	r.as(account.Admin).ok("POST providers", `{"name":"okta","issuer":"`, provider.URL, `","client_id":"c","client_secret":"s"}`)
	for _, c := range []struct {
		named, refusal string
		isExchanged    bool
	}{
		{"", "lacks the parameter iss", false},
		{"&iss=" + url.QueryEscape(issuer), "names another issuer", false},
		{"&iss=" + url.QueryEscape(provider.URL), "did not take the code", true},
	} {
		asked := testkit.Must(url.Parse(b.visit(302, r.url+"/auth/default/okta/start").header.Get("Location")))(t).Query()
		refusal := b.visit(502, asked.Get("redirect_uri")+"?code=c&state="+asked.Get("state")+c.named).Raw
		testkit.Equal(t, refusal, []bool{strings.Contains(refusal, c.refusal), exchanges.Load() > 0}, []bool{true, c.isExchanged})
	}
}
