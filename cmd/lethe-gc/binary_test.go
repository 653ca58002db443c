package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const module = "github.com/lethe/lethe"

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	output, err := command.Output()
	testkit.Check(t, err)
	return string(output)
}

// TestBinaries tests both programs as users build them.
func TestBinaries(t *testing.T) {
	b := binaries{testkit.Program(t, "cmd/lethe"), testkit.Program(t, "cmd/lethe-gc")}
	t.Run("each links only its own", b.testLinks)
	t.Run("of two runs at once one wins", func(t *testing.T) { eachInstall(t, b.testRace) })
	t.Run("a killed provision resumes", func(t *testing.T) { eachInstall(t, b.testKill) })
	t.Run("wrong usage", b.testUsage)
}

type binaries struct{ lethe, gc string }

func (b binaries) testLinks(t *testing.T) {
	// A function that was inlined has no symbol, so its SQL is looked for too.
	code := func(binary string) string {
		content, err := os.ReadFile(binary)
		testkit.Check(t, err)
		return goTool(t, "tool", "nm", binary) + string(content)
	}
	inLethe, inGC := code(b.lethe), code(b.gc)
	only := func(has, lacks, name string, signs ...string) {
		for _, sign := range signs {
			if !strings.Contains(has, sign) || strings.Contains(lacks, sign) {
				t.Errorf("%q must be in %s, and there alone", sign, name)
			}
		}
	}
	only(inGC, inLethe, "lethe-gc", module+"/delivery/gc.", "own_mutation, own_parameters, evidence")
	only(inLethe, inGC, "lethe", "engine.(*Log).destroyKeys", "engine.(*Log).Prune", "engine.(*Store).tick", "sqlstore.(*Tx).DestroySubjects",
		"UPDATE lethe_keys SET", "account.(*Accounts).CreateIn", module+"/internal/server")

	// So is whatever comes to destroy keys under another name.
	destroys := regexp.MustCompile(`(?im)^\s*\w+ T ` + module + `[^\s\[]*\.(destroy|erase|rotate|rewrap)\w*$`)
	symbols := slices.DeleteFunc(destroys.FindAllString(goTool(t, "tool", "nm", b.gc), -1), func(symbol string) bool {
		return strings.HasSuffix(symbol, "seal.Destroyed") // it only tells
	})
	if len(symbols) > 0 || strings.Contains(inGC, "DELETE FROM lethe_keys") {
		t.Errorf("lethe-gc can destroy keys: %q", symbols)
	}
	if strings.Contains(goTool(t, "list", "-deps", "../lethe"), module+"/delivery/gc") {
		t.Error("lethe imports the collector")
	}
	if strings.Contains(goTool(t, "list", "-deps", "../../internal/server/..."), module+"/delivery") {
		t.Error("the server imports deliveries, which must not be reachable over the network")
	}
}

func atOnce(t *testing.T, commands ...*exec.Cmd) []string {
	outputs := make([]string, len(commands))
	var group sync.WaitGroup
	for n, command := range commands {
		group.Go(func() {
			output, err := command.CombinedOutput()
			if outputs[n] = string(output); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	group.Wait()
	slices.Sort(outputs)
	return outputs
}

func (b binaries) owner(i *install, args ...string) *exec.Cmd {
	return exec.CommandContext(i.t.Context(), b.lethe, append([]string{"--data", i.data, "--database", i.database, "--json", "owner", "--dir", i.dir}, args...)...)
}

func (b binaries) testRace(t *testing.T, i *install) {
	dead := i.receive(i.provision("install", day))
	outputs := atOnce(t, exec.Command(b.gc, i.args(dead)...), exec.Command(b.gc, i.args(dead)...))
	if want := []string{
		`{"results":[{"mutation":"install","outcome":"already_collected"}]}` + "\n",
		`{"results":[{"mutation":"install","outcome":"collected"}]}` + "\n",
	}; !slices.Equal(outputs, want) {
		t.Fatalf("got %q", outputs)
	}
	var actors []string
	for event, err := range i.log.Search(t.Context(), lethe.Query{Text: "action:lethe.delivery.collected data.mutation:install"}) {
		testkit.Check(t, err)
		actors = append(actors, event.Actor.Type+" "+event.Actor.ID)
	}
	if !slices.Equal(actors, []string{"system lethe-gc"}) {
		t.Errorf("the collection's events are by %q", actors)
	}
	want, err := json.Marshal(dead.Delivery)
	testkit.Check(t, err)
	if got := atOnce(t, b.owner(i, "provision", "--mutation", "install", "--expires", "1d"))[0]; got != string(want)+"\n" {
		t.Errorf("a retry gave %s, want %s", got, want)
	}
	testkit.Check(t, os.Remove(i.dir)) // it is empty
	atOnce(t, exec.Command(b.lethe, "verify", "--data", i.data, "--database", i.database, "--log", lethe.OwnLogName))
}

// stallAdmissions keeps a transaction that makes an account from ending.
func (i *install) stallAdmissions() (release func()) {
	if !testdb.IsPostgres(i.database) {
		i.exec(`CREATE TRIGGER stall BEFORE INSERT ON lethe_admissions BEGIN
			SELECT (WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT count(*) FROM endless); END`)
		return func() { i.exec(`DROP TRIGGER stall`) }
	}
	tx, err := i.db.BeginTx(context.WithoutCancel(i.t.Context()), nil)
	testkit.Check(i.t, err)
	_, err = tx.Exec(`LOCK TABLE lethe_admissions`)
	testkit.Check(i.t, err)
	return func() { testkit.Check(i.t, tx.Rollback()) }
}

func (b binaries) testKill(t *testing.T, i *install) {
	provision := func() *exec.Cmd { return b.owner(i, "provision", "--mutation", "install") }
	release, child := i.stallAdmissions(), provision()
	child.Stderr = t.Output()
	testkit.Check(t, child.Start())
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	var pending []byte
	for pending == nil && len(exited) == 0 {
		runtime.Gosched()
		pending, _ = os.ReadFile(filepath.Join(i.dir, "install.pending.json"))
	}
	killed := child.Process.Kill()
	err := <-exited
	release()
	if killed != nil {
		t.Fatalf("it was not killed: %v", err)
	}

	outputs := atOnce(t, provision(), provision())
	key := i.read(i.provision("install", 0))
	i.expectKey(key, true)
	all, err := i.accounts.List(t.Context(), "")
	if testkit.Check(t, err); len(all) != 1 || outputs[0] != outputs[1] || !bytes.Contains(pending, []byte(key.secret)) || strings.Contains(outputs[0], key.secret) {
		t.Fatalf("there are %d accounts, after\n%s%q", len(all), pending, outputs)
	}
}

func (b binaries) testUsage(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "page"), []byte(`{"version":1,"mutation":"gc","page":{"after":"","limit":1}}`), 0o600))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "ready"), []byte(`{"version":1,"mutation":"m","secret":"hunter2"}`), 0o600))
	for _, test := range []struct {
		args string
		code int
		want string
	}{
		{"--help", 0, "--replay-period"},
		{"page", 2, "give --dir"},
		{"--dir d --now 2040-01-01 page", 2, "unknown flag"},
		{"--dir d --audit-period 29d page", 2, "from 30 days to 10 years"},
		{"--dir d --replay-period none page", 2, "from 30 days to 10 years"},
		{"--dir d ready", 2, `unknown member "/secret"`},
		{"--dir d --data postgres://u:hunter2@db/x page", 2, "are paths"},
		{"--dir d page", 1, "no store"},
	} {
		command := exec.Command(b.gc, strings.Fields(test.args)...)
		command.Dir, command.Env = dir, []string{}
		output, _ := command.CombinedOutput()
		if code := command.ProcessState.ExitCode(); code != test.code || !bytes.Contains(output, []byte(test.want)) || bytes.Contains(output, []byte("hunter2")) {
			t.Errorf("%s: exit %d, want %d and %q\n%s", test.args, code, test.code, test.want, output)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, lethe.DefaultDir)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("lethe-gc made a store: %v", err)
	}
}
