package importer

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"logs/2/deep/b.json.gz": zipped(t, b),
		"logs/1.log":            lines("oops", a),
		"logs/3":                c,
		"logs/.git/x.json":      a,
		"logs/README":           "These are logs.",
		"logs/digest.json.gz":   zipped(t, `{"digestStartTime":"2024-01-01T00:00:00Z","digestEndTime":"2024-01-01T01:00:00Z","logFiles":[]}`),
		"logs/empty.json":       `{"Records":[]}`,
		"logs/null.json":        `{"kind":"EventList","items":null}`,
	} {
		write(t, path, text)
	}
	testkit.Check(t, os.Symlink(".", "logs/loop"))
	testkit.Check(t, os.Symlink("nowhere", "logs/lost"))

	var done, total int64
	got := collect(t, Options{Progress: func(d, all int64) {
		if d < done || d > all {
			t.Errorf("progress went from %d to %d of %d", done, d, all)
		}
		done, total = d, all
	}}, "logs")
	skipped := []string{
		"logs/.git: hidden", "logs/README: neither JSON nor a CSV with known columns", "logs/digest.json.gz: a CloudTrail digest",
		"logs/empty.json: no records", "logs/loop: a link to a folder", "logs/null.json: an empty EventList",
	}
	rejected := []string{"logs/1.log:1: not a JSON object", "logs/lost:1: cannot be read: no such file or directory"}
	if actions(got.events) != "abc" || !slices.Equal(got.skipped, skipped) || !slices.Equal(got.rejected, rejected) {
		t.Errorf("got %q", *got)
	}
	if done != total || total <= 0 {
		t.Errorf("progress ended at %d of %d", done, total)
	}
}

func TestMistakesStopTheRunBeforeItReads(t *testing.T) {
	good := write(t, t.TempDir()+"/a", a)
	for name, test := range map[string]struct {
		path, format string
		want         error
	}{
		"missing path":   {good + ".missing", "", fs.ErrNotExist},
		"unknown format": {good, "syslog", lethe.ErrInvalid},
		"no stdin":       {"-", "", lethe.ErrInvalid},
	} {
		preview, err := DryRun(t.Context(), []string{good, test.path}, Options{Format: test.format})
		if !errors.Is(err, test.want) || preview.Events != 0 {
			t.Errorf("%s: read %d events, with the error %v", name, preview.Events, err)
		}
	}
}

func TestDryRunOfTheSample(t *testing.T) {
	got, err := DryRun(t.Context(), []string{"../examples/sample"}, Options{})
	testkit.Check(t, err)
	if got.Events != 20 || got.Rejected != 0 ||
		got.Formats["kubernetes"] != 10 || got.Formats["cloudtrail"] != 5 || got.Formats["native"] != 5 ||
		got.First.Format(time.DateOnly) != "2024-03-04" || got.Last.Format(time.DateOnly) != "2025-03-01" {
		t.Errorf("got %+v", got)
	}
}

func TestAGivenFormatIsNotSecondGuessed(t *testing.T) {
	got := collect(t, Options{Format: "kubernetes", Stdin: strings.NewReader(a)}, "-")
	if want := []string{"-:1: verb: missing, and a kubernetes record needs it"}; !slices.Equal(got.rejected, want) {
		t.Errorf("got %q", *got)
	}
}
