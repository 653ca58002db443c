package lethetest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
)

const keyTable = "lethe_keys"

var keyReason = regexp.MustCompile(`(?i)durable.*(impossible to rebuild|cannot be rebuilt)`)

// Operational classifies a table that cannot be worked out from the events, and says why.
func Operational(table, reason string) lethe.Table {
	return lethe.Table{Name: table, Class: lethe.ClassOperational, Reason: reason}
}

// Derived classifies a table that the application can work out from the events,
// other than by a projection.
func Derived(table string) lethe.Table { return lethe.Table{Name: table, Class: lethe.ClassDerived} }

// CheckTables fails the test unless every table in the store's database is events,
// derived, or operational with a reason, so that no state escapes the history
// unnoticed. Lethe classifies its own tables and the projections'. Make the
// application's tables first, and classify them with [Operational] and [Derived].
func CheckTables(t testing.TB, store *lethe.Store, own ...lethe.Table) {
	t.Helper()
	tables, err := store.Tables(t.Context())
	if err != nil {
		t.Fatalf("list the tables: %v", err)
	}
	for _, problem := range tableProblems(tables, own) {
		t.Errorf("%s", problem)
	}
}

func tableProblems(tables, own []lethe.Table) (problems []string) {
	report := func(table, problem string) { problems = append(problems, "table "+table+" "+problem) }
	find := func(name string) int {
		return slices.IndexFunc(tables, func(table lethe.Table) bool { return table.Name == name })
	}
	for _, entry := range own {
		switch at := find(entry.Name); {
		case at < 0:
			report(entry.Name, "is classified, but does not exist: remove its entry, or make it before the check")
		case tables[at].Class != "":
			report(entry.Name, fmt.Sprintf("is already classified as %s: remove its entry", tables[at].Class))
		default:
			tables[at] = entry
		}
	}
	for _, table := range tables {
		switch table.Class {
		case lethe.ClassEvents, lethe.ClassDerived:
		case lethe.ClassOperational:
			if strings.TrimSpace(table.Reason) == "" {
				report(table.Name, "is operational with no reason: say why it cannot be worked out from the events")
			}
		default:
			report(table.Name, fmt.Sprintf("is not classified: make it a projection's, or pass lethetest.Operational(%q, reason) or lethetest.Derived(%[1]q)", table.Name))
		}
	}
	if at := find(keyTable); at < 0 || tables[at].Class != lethe.ClassOperational || !keyReason.MatchString(tables[at].Reason) {
		report(keyTable, "must be operational, with a reason that says it is durable and cannot be rebuilt: without it, everyone reads as redacted")
	}
	return problems
}
