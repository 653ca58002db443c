package serving

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheReadmesFirstCommands(t *testing.T) {
	readme := testkit.Must(os.ReadFile(testkit.InProject("README.md")))(t)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), 2)
	eachSite(t, func(t *testing.T, s *site) {
		programs := filepath.Dir(testkit.Program(t, "cmd/lethe"))
		shell := func(script string) *exec.Cmd {
			command := exec.CommandContext(t.Context(), "sh", "-ec", script)
			command.Dir, command.Env = s.dir, []string{"PATH=" + programs + ":" + os.Getenv("PATH"), "LETHE_LISTEN=127.0.0.1:0"}
			if testdb.IsPostgres(s.database) {
				command.Env = append(command.Env, "LETHE_DATABASE="+s.database)
			}
			return command
		}
		testkit.Contains(t, blocks[0][1], "lethe serve --sample")
		p := launch(t, shell("exec "+blocks[0][1])).listening()
		const usual = "http://127.0.0.1:7410"
		if script := blocks[1][1]; strings.Count(script, "curl ") != 2 || strings.Count(script, usual) != 2 {
			t.Fatalf("want two calls of %s in\n%s", usual, script)
		}
		answers := output(t, shell(strings.ReplaceAll(blocks[1][1], usual, p.url)))
		testkit.Equal(t, "appended", gjson.Get(answers, "..0.appended").Int(), 1)
		testkit.Equal(t, "found", gjson.Get(answers, "..1.events.#.actor.email").Raw, `["ana@example.org","ana@example.org","ana@example.org"]`)
		testkit.Equal(t, "the newest", gjson.Get(answers, "..1.events.0.seq").Int(), gjson.Get(answers, "..0.last_seq").Int())
		p.stop()
		testkit.Must(os.Stat(filepath.Join(s.dir, "lethe-data", "master.key")))(t)
	})
}

func TestAGeneratedTypeScriptClient(t *testing.T) {
	s := onPostgres(t)
	if _, err := exec.LookPath("npm"); err != nil {
		t.Fatal("this test needs npm, with Node.js 26 or later")
	}
	admin, dir := s.admin(s.start()), testkit.InProject("examples/typescript")
	npm := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "npm", args...)
		command.Dir, command.Env = dir, append(os.Environ(), "LETHE_URL="+admin.url, "LETHE_KEY="+admin.key)
		return output(t, command)
	}
	testkit.Must(os.Stat(dir + "/main.ts"))(t) // a change to it then outdates cached results
	lock := testkit.Must(os.Stat(dir + "/package-lock.json"))(t)
	if installed, err := os.Stat(dir + "/node_modules/.package-lock.json"); err != nil || installed.ModTime().Before(lock.ModTime()) {
		npm("ci")
	}
	testkit.Contains(t, npm("start"), `
appended 2
member.role_changed by Ana Müller
member.invited by Ana Müller
refused: 400 invalid, item 1
erasure complete
member.role_changed by [redacted]
member.invited by [redacted]
verified: true`)
}
