package gc_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/testkit"
)

const page = `{"version": 1, "mutation": "gc", "page": {"after": "m", "limit": 64}}`

func commandFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "command.json")
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestACommandHasAnExactShape(t *testing.T) {
	single := `{"version": 1, "mutation": "gc", "delivery": {"mutation": "m", "kind": "token", "digest": "` + strings.Repeat("a", 64) + `"}}`
	for _, text := range []string{page, "\ufeff" + strings.ReplaceAll(page, " ", "\r\n\t") + "\r\n"} {
		if got, err := gc.ReadCommand(commandFile(t, text)); err != nil || got.Mutation != "gc" || *got.Page != (gc.Page{After: "m", Limit: 64}) {
			t.Errorf("%q gave %+v and %v", text, got, err)
		}
	}
	if got, err := gc.ReadCommand(commandFile(t, single)); err != nil || *got.One != (gc.One{Mutation: "m", Kind: "token", Digest: strings.Repeat("a", 64)}) {
		t.Errorf("got %+v and %v", got, err)
	}
	for _, test := range []struct{ text, old, changed, want string }{
		{page, `"version"`, `"now": "SECRET", "version"`, `unknown member "/now"`},
		{single, `"kind"`, `"files_gone": true, "kind"`, `unknown member "/delivery/files_gone"`},
		{page, `"limit"`, `"Limit"`, "unknown member"},
		{page, `"limit"`, `"limit": 1, "limit"`, "twice"},
		{page, `64`, `65`, "from 1 to 64"},
		{page, `64`, `0`, "from 1 to 64"},
		{page, `64`, `"SECRET"`, "wrong type"},
		{page, `1`, `2`, "version"},
		{page, `"gc"`, `"SECRET!"`, `"/mutation"`},
		{page, `"after": "m",`, ``, "missing"},
		{page, `"page"`, `"delivery": null, "page"`, "null"},
		{single, `"delivery"`, `"page": {"after": "", "limit": 1}, "delivery"`, "either"},
		{single, `"aaaaaa`, `"SECRET`, "hexadecimal"},
		{single, `"kind": "token",`, ``, `"/delivery/kind"`},
		{page, `}}`, `}} SECRET`, "not one JSON object"},
		{page, page, ``, "not one JSON object"},
	} {
		text := strings.Replace(test.text, test.old, test.changed, 1)
		_, err := gc.ReadCommand(commandFile(t, text))
		if !errors.Is(err, gc.ErrBadCommand) || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v, want %q", text, err, test.want)
		}
	}
}

func TestACommandFileIsPrivateAndSmall(t *testing.T) {
	shared, link := commandFile(t, page), filepath.Join(t.TempDir(), "link")
	testkit.Check(t, errors.Join(os.Chmod(shared, 0o644), os.Symlink(commandFile(t, page), link)))
	paths := []string{shared, link, t.TempDir()}
	if foreign := commandFile(t, page); os.Chown(foreign, os.Geteuid()+1, -1) == nil {
		paths = append(paths, foreign)
	}
	for _, path := range paths {
		if _, err := gc.ReadCommand(path); !errors.Is(err, delivery.ErrUnsafe) {
			t.Errorf("%s gave %v", path, err)
		}
	}
	if _, err := gc.ReadCommand(commandFile(t, page+strings.Repeat(" ", 4096))); err == nil || !strings.Contains(err.Error(), "limit of 4096 bytes") {
		t.Errorf("a large file gave %v", err)
	}
}
