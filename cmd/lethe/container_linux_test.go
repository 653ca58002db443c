package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// contained runs a shell script in the image's place: each call has a new root, which holds
// only the command. The script finds that at $ROOT, and runs it with `lethe`.
func contained(t *testing.T, script string, env ...string) (string, error) {
	t.Helper()
	const prelude = `mkdir -p $ROOT/proc $ROOT/var/lib/lethe; touch $ROOT/lethe
mount --bind "$LETHE" $ROOT/lethe; mount --rbind /proc $ROOT/proc
lethe() { unshare --root $ROOT /lethe "$@"; }
`
	dockerfile, err := os.ReadFile("../../Dockerfile")
	testkit.Check(t, err)
	for line := range strings.Lines(string(dockerfile)) {
		if variables, ok := strings.CutPrefix(line, "ENV LETHE_"); ok {
			env = append(strings.Fields("LETHE_"+variables), env...)
		}
	}
	command := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", "sh", "-ec", prelude+script)
	command.Env = append(env, "PATH="+os.Getenv("PATH"), "ROOT="+t.TempDir(), "LETHE="+binary(t))
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestAContainerKeepsNothingThatWouldGoWithIt(t *testing.T) {
	if output, err := exec.Command("unshare", "--map-root-user", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("this machine allows no private mounts: %v %s", err, output)
	}
	testdb.Each(t, func(t *testing.T, database string) {
		volume := t.TempDir()
		if kind, _ := exec.Command("stat", "-f", "-c", "%T", volume).Output(); string(kind) == "tmpfs\n" {
			t.Skip("the temporary directory is in memory, and cannot stand for a volume: set TMPDIR")
		}
		env, next := []string{"VOLUME=" + volume}, "database"
		if testdb.IsPostgres(database) {
			env, next = append(env, "LETHE_DATABASE="+database), "archive"
		}
		const mounted = "mount --bind $VOLUME $ROOT/var/lib/lethe; "
		const secret = "mkdir $ROOT/run; mount -t tmpfs none $ROOT/run; printf %064d 7 >$ROOT/run/key; "
		for script, want := range map[string]string{
			"lethe log create": "the master key would be lost with this container, because /var/lib/lethe/master.key is on no volume",
			"mount -t tmpfs none $ROOT/var/lib/lethe; lethe log create":                 "master.key is in memory",
			mounted + "lethe log create --master-key /master.key":                       "the master key would be lost",
			mounted + "ln -s /var $VOLUME/out; lethe log create --data $LETHE_DATA/out": "/var/master.key is on no volume",
			secret + "lethe log create --master-key /run/key":                           "the " + next + " would be lost",
			mounted + "lethe master-key rotate --yes --to /new.key":                     "the master key would be lost",
			mounted + "lethe log create --archive file:///archive":                      "the archive would be lost",
			"export LETHE_REQUIRE_VOLUME=maybe; lethe log create":                       "takes true or false",
		} {
			if output, err := contained(t, script, env...); err == nil || !strings.Contains(output, want) {
				t.Errorf("%s: %v, want a refusal with %q\n%s", script, err, want, output)
			}
		}
		// No refusal began a store, and a second container finds the one that the first made.
		for _, script := range []string{mounted + "lethe log create", mounted + "lethe verify"} {
			if output, err := contained(t, script, env...); err != nil {
				t.Errorf("%s: %v\n%s", script, err, output)
			}
		}
	})
	if output, err := contained(t, "lethe log create", "LETHE_REQUIRE_VOLUME=false"); err != nil {
		t.Errorf("a store to throw away: %v\n%s", err, output)
	}
}

func TestRootDoesNotWriteToAnotherUsersStore(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a store to another user")
	}
	const owner = 65532
	d := &deployment{T: t, dir: t.TempDir(), env: []string{}}
	d.want(0, "", "log", "create")
	testkit.Check(t, os.Chown(filepath.Join(d.dir, "lethe-data", "archive"), owner, owner))
	d.want(2, fmt.Sprintf("the archive belongs to user %d", owner), "checkpoint")
	d.want(0, "OK", "verify")
}
