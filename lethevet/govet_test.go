package lethevet_test

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

func TestUnderGoVet(t *testing.T) {
	t.Parallel()
	tool := testkit.Program(t, "cmd/lethevet")
	if out, err := exec.Command("go", "vet", "-vettool="+tool, "./testdata/mended").CombinedOutput(); err != nil {
		t.Errorf("the mended projection is refused: %v\n%s", err, out)
	}
	out, err := exec.Command("go", "vet", "-vettool="+tool, "./testdata/broken").CombinedOutput()
	if err == nil {
		t.Error("the broken projection passes")
	}
	for _, want := range []string{
		`the clock: broken.apply → time.Now`,
		`the clock: broken.apply → SQL now\(\)`,
		`the clock: broken.apply → ulid.Make → .*time.Now \(ulid.go:\d+\)`,
		`randomness: broken.apply → ulid.Make → .*rand\.`,
		`a listener: broken.apply → broken.greet`,
		`the order of a map: broken.apply → range event.Value.Labels`,
	} {
		if !regexp.MustCompile(`broken.go:\d+:\d+: projection reaches ` + want).Match(out) {
			t.Errorf("no report of %s in:\n%s", want, out)
		}
	}
}
