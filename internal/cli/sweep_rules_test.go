package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSweepRefusesFaultyRules(t *testing.T) {
	const head = "database: sqlite:app.db\nclasses: {a: 30d}\n"
	const table = head + "tables:\n  t: "
	const failed, usage = exitFailed, exitUsage
	for _, c := range []struct {
		rules, want string
		code        int
	}{
		{"", "the key database is missing", usage},
		{head, "the key tables is missing", usage},
		{head + "tables: [t]", ":3: tables: it takes `key: value`", usage},
		{head + "tables:\n\tt: {}", "has tabs", usage},
		{head + "tabels: {}", `:3: unknown key "tabels"`, usage},
		{head + "tables: {}\nbatch_size: 0", "from 1 to 10000", usage},
		{head + "tables: {}\nbatch_size: 10001", "from 1 to 10000", usage},
		{head + "tables: {}\nbatch_size: 1.5", "whole number", usage},
		{head + "tables: {}\n---\ntables: {}", "a second document", usage},
		{"database: sqlite:a\ntables:\nclasses: {a: 23h}", "minimum of 1d", usage},
		{"database: sqlite:a\ntables:\nclasses: {a: 30}", "a unit", usage},
		{"database: postgres//ana:hunter2@db/app\ntables:", "starts with postgres://", usage},
		{"database: postgres://ana:hunter2%@db/app\ntables:", "percent-encode", usage},
		{table + "{class: b, ends_at: at}", `:4: class: "b" is not listed`, usage},
		{table + "{class: a}", "names no column", usage},
		{table, "give it class and ends_at", usage},
		{table + "{class: a, ends_at: at, were: x}", `unknown key "were"`, usage},
		{table + "{class: a, ends_at: at, unit: days}", "not one of seconds", usage},
		{table + "{class: a, ends_at: at, where: }", "where: give it a value", usage},
		{table + "{class: a, ends_at: at, where: !hidden and old}", "starts with !", usage},
		{table + "{class: a, ends_at: at, where: ! hidden}", "starts with !", usage},
		{table + "{class: a, ends_at: at, blank: []}", "name a column", usage},
		{table + "{class: a, ends_at: at, exempt: why}", "stand alone", usage},
		{table + "{exempt: false}", "write the reason", usage},
		{table + "{exempt: structure, never deleted}", "has a comma in quotes", usage},
		{table + "{exempt: a}\n  t: {exempt: b}", `"t" already defined`, usage},
		{table + "&r {class: a, ends_at: at}\n  u: *r\n  v: {<<: *r, unit: seconds}", "app.db: no such file", failed},
	} {
		path := filepath.Join(t.TempDir(), "rules.yaml")
		if err := os.WriteFile(path, []byte(c.rules), 0o600); err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		code := Program{}.Run(t.Context(), []string{"sweep", "--rules", path, "--yes"}, nil, &output, &output)
		if got := output.String(); code != c.code || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\nexited %d with %swant %d with %q", c.rules, code, got, c.code, c.want)
		}
	}
}
