package importer

import (
	"crypto/sha256"
	"os"
	"strconv"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

func TestOccurrencesStayExactAfterSpilling(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	seen := occurrences{memory: 4 * bucketBytes}
	defer seen.reset()
	want := map[fingerprint]uint32{}
	for i := range 20_000 {
		digest := sha256.Sum256([]byte(strconv.Itoa(i * i % 9973)))
		f := fingerprint(digest[:])
		want[f]++
		got, err := seen.add(f)
		testkit.Check(t, err)
		if got != want[f] {
			t.Fatalf("addition %d counted %d, want %d", i, got, want[f])
		}
	}
	left, err := os.ReadDir(folder)
	testkit.Check(t, err)
	if _, spilled := seen.table.(temporaryFile); !spilled || len(left) != 0 {
		t.Errorf("the table is a %T, and %d files have a name", seen.table, len(left))
	}
}
