package lethetest

import (
	"strings"
	"testing"

	"github.com/lethe/lethe"
)

// No store can be made to misdescribe its key table, so the list is given.
func TestTheKeyTableMustSayThatItCannotBeRebuilt(t *testing.T) {
	for name, table := range map[string]lethe.Table{
		"missing":     Derived("another"),
		"derived":     Derived(keyTable),
		"not durable": Operational(keyTable, "a cache that cannot be rebuilt"),
		"no warning":  Operational(keyTable, "durable"),
	} {
		if problems := tableProblems([]lethe.Table{table}, nil); len(problems) != 1 || !strings.Contains(problems[0], keyTable+" must be operational") {
			t.Errorf("%s: got %q", name, problems)
		}
	}
}
