package serving

import (
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheApplicationsRoleChecksAndRepairsAccounts(t *testing.T) {
	s := onPostgres(t)
	application, _ := s.withRoles()
	r := s.serve(server.Options{}, withInviters, func(o *lethe.Options) {
		*o = account.With(*o)
		o.Database = application
	})
	admin := r.as(account.Admin)
	id := admin.want(201, "POST accounts", `{"name":"billing","role":"writer"}`).get("id").Str
	const critical = `findings.#(severity=="critical")#.code`
	testkit.Equal(t, "with no change", admin.ok("GET doctor").get(critical).Raw, `[]`)
	s.exec(`UPDATE lethe_accounts SET created_at = 1 WHERE id = '` + id + `'`)
	testkit.Equal(t, "after a change", admin.ok("GET doctor").get(critical).Raw, `["account_changed"]`)
	admin.ok("POST repair")
	testkit.Equal(t, "after a repair", admin.ok("GET doctor").get(critical).Raw, `[]`)
}
