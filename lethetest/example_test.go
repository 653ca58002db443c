package lethetest_test

import (
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/lethetest"
)

type Signup struct {
	Account string
	Name    string `pii:"true"`
	Email   string `pii:"email"`
}

var SignedUp = lethe.MustRegister[Signup]("account.signed_up", lethe.OwnedBy("Account"))

// This projection forgets to declare that the address is personal.
var accounts = lethe.Projection{
	Name:     "accounts",
	Log:      "shop",
	Schema:   `CREATE TABLE accounts (id text PRIMARY KEY, subject text, name text, email text)`,
	Personal: []lethe.PersonalColumns{{Table: "accounts", Subject: "subject", Columns: []string{"name"}}},
	Handlers: []lethe.Handler{lethe.On(SignedUp, func(tables lethe.Tables, e lethe.Typed[Signup]) error {
		return tables.Exec(`INSERT INTO accounts VALUES ($1, $2, $3, $4)`, e.Value.Account, e.Subject, e.Value.Name, e.Value.Email)
	})},
}

func Example() {
	// In a test, t is its *testing.T.
	printFailures(func(t testing.TB) {
		lethetest.CheckTables(t, lethetest.New(t, lethetest.Projections(accounts)).Store)
		lethetest.CheckReplay(t, func(f *lethetest.Fixture) {
			f.Append(SignedUp.New(Signup{Account: "a1", Name: "Ana Silva", Email: "ana@example.org"}))
		}, lethetest.Projections(accounts))
	})
	// Output:
	// column accounts.email holds the personal field Email of "account.signed_up", and is not declared: list it in the Personal of projection "accounts", or keep the value out of it
}
