package console

import (
	"cmp"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

var accountRoutes = []route{
	{"GET /accounts", func(v *visit) error { return v.show[accountList]("accounts", "GET /accounts", nil) }},
	{"POST /accounts", fresh(createAccount)},
	{"POST /accounts/{id}/revoke", func(v *visit) error {
		return v.thenShow("/accounts", v.do("POST /accounts/"+v.segment("id")+"/revoke", nil))
	}},
	{"POST /accounts/{id}/delete", func(v *visit) error { return v.thenShow("/accounts", v.do("DELETE /accounts/"+v.segment("id"), nil)) }},
}

type accountList struct {
	Accounts []account.Account `json:"accounts"`
}

// Now is the store's time.
func (v *visit) Now() time.Time { return v.console.Store.Now() }

// Origin is the URL of the server.
func (v *visit) Origin() string { return v.console.Origin(v.request) }

func createAccount(v *visit) error {
	body := object{"name": v.Field("name"), "role": v.Field("role"), "all_logs": v.Log == lethe.OwnLogName}
	period, err := lethe.ParsePeriod(cmp.Or(v.Field("expires"), "none"))
	if err != nil {
		return err
	} else if period != 0 {
		body["expires_at"] = v.Now().Add(time.Duration(period))
	}
	made, err := v.ask[struct{ Name, Key string }]("POST /accounts", body)
	if err != nil {
		return err
	}
	return showSecret(v, secret{made.Name, made.Key, "/accounts"})
}

// secret is a key that is shown once, and the page to go back to.
type secret struct{ Name, Key, Back string }

func showSecret(v *visit, s secret) error { return v.replacePage("new-key", s) }
