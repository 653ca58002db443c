package lethetest_test

import (
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

func TestCheckTables(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		store := lethetest.New(t, lethetest.Database(database), lethetest.Projections(accounts)).Store
		for _, table := range []string{"carts", "totals"} {
			if _, err := store.DB().ExecContext(t.Context(), "CREATE TABLE "+table+" (id text)"); err != nil {
				t.Fatal(err)
			}
		}
		lethetest.CheckTables(t, store, lethetest.Operational("carts", "a cart is not history until it is paid for"), lethetest.Derived("totals"))

		expectFailures(t, func(t testing.TB) {
			lethetest.CheckTables(t, store, lethetest.Derived("gone"), lethetest.Derived("lethe_keys"), lethetest.Operational("carts", " "))
		},
			`^table gone is classified, but does not exist`,
			`^table lethe_keys is already classified as operational`,
			`^table carts is operational with no reason`,
			`^table totals is not classified: .*lethetest.Derived\("totals"\)`)
	})
}
