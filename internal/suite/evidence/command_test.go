package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/cli"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func TestTheCommandUsesTheWitnessesOfItsSettings(t *testing.T) {
	t.Parallel()
	server, f := testserver.StartWitness(t, "witness.example"), onPostgres(t)
	f.add(2, "login", ana)
	testkit.Check(t, f.store.Close())
	server.Admit(t, f.trust.PublicKey)
	in := func(name string) string { return filepath.Join(f.options.Dir, name) }
	testkit.Check(t, os.WriteFile(in("lethe.yaml"), []byte("witnesses: "+server.Key+" "+server.URL+"\n"), 0o600))
	testkit.Check(t, os.WriteFile(in("witness.pub"), []byte(server.Key+"\r\n"), 0o600))
	lethe := func(code int, args ...string) string {
		t.Helper()
		var output strings.Builder
		args = append(args, "--config", in("lethe.yaml"), "--data", f.options.Dir, "--database", f.options.Database)
		if got := (cli.Program{}).Run(t.Context(), args, nil, &output, &output); got != code {
			t.Fatalf("%s exited %d:\n%s", args[0], got, output.String())
		}
		return output.String()
	}
	testkit.Contains(t, lethe(0, "doctor"), "has cosigned 0 events, and the newest checkpoint has 2")
	testkit.Contains(t, lethe(1, "verify", "--require-witness", server.Key), "has cosigned no checkpoint")
	lethe(0, "erase", ana.Email, "--yes")
	testkit.Contains(t, lethe(0, "verify", "--require-witness", in("witness.pub")), "Witness witness.example cosigned the first 3 events")
	lethe(0, "export", "-o", in("all.bundle"))
	server.Stop()
	testkit.Contains(t, lethe(0, "verify", "--bundle", in("all.bundle"), "--require-witness", server.Key), "cosigned the first 3 events")
	lethe(0, "retention", "set", "--keep", "9d", "--yes")
	testkit.Contains(t, lethe(0, "doctor"), "witness.example is down, and has cosigned 3 of 4 events")
}
