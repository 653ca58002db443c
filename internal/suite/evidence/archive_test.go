package evidence

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// archived has two segments, of two epochs, and no store.
func archived(t *testing.T) (f *fixture, sealed string) {
	f = onPostgres(t)
	f.add(3, "login", ana)
	f.pruneAfter(2*day, lethe.Retention{Keep: lethe.Day})
	testkit.Must(f.log.ChangeSigningKey(t.Context()))(t)
	f.add(2, "logout", ben)
	f.pruneAfter(2*day, lethe.Retention{Keep: lethe.Day})
	sealed = f.search(lethe.Query{Pseudonyms: true, Limit: int(testkit.Must(f.log.Info(t.Context()))(t).Pruned)})
	testkit.Check(t, f.store.Close())
	testkit.Check(t, os.Remove(filepath.Join(f.options.Dir, "master.key")))
	return f, sealed
}

func TestAnArchiveIsReadInOrderUpToItsFirstFault(t *testing.T) {
	t.Parallel()
	f, sealed := archived(t)
	testkit.Contains(t, sealed, "logout", lethe.Sealed)
	testkit.Equal(t, "events", ndjson(t, lethe.ReadArchive(t.Context(), f.archive(), f.trust)), sealed)
	for _, err := range lethe.ReadArchive(t.Context(), f.archive(), f.trust) {
		testkit.Check(t, err)
		break
	}

	second := testkit.Must(filepath.Glob(f.archiveDir() + "/logs/*/2/data/*.index"))(t)[0]
	testkit.Check(t, os.Remove(second))
	var last int64
	var failure error
	for event, err := range lethe.ReadArchive(t.Context(), f.archive(), f.trust) {
		last, failure = max(last, event.Seq), err
	}
	if last != 4 || !errors.Is(failure, lethe.ErrDamaged) {
		t.Errorf("read to event %d, and then %v", last, failure)
	}
}

func TestTheDocumentedDuckDBQuery(t *testing.T) {
	t.Parallel()
	f, _ := archived(t)
	_, query, _ := strings.Cut(string(testkit.Must(os.ReadFile("../../../docs/evidence.md"))(t)), "```sql\n")
	query, _, _ = strings.Cut(query, "```")
	id := strings.Split(f.trust.PublicKey, "/")[2]
	duckdb := exec.Command(testserver.DuckDB(t), "-csv", "-cmd", "SET autoinstall_known_extensions = false", "-c", strings.ReplaceAll(query, "LOG", id))
	duckdb.Dir, duckdb.Env, duckdb.Stderr = f.options.Dir, []string{"HOME=" + t.TempDir()}, t.Output()
	testkit.Equal(t, "the result", string(testkit.Must(duckdb.Output())(t)), "action,events,people,first\nlogin,3,1,1\nlogout,2,1,8\nlater,1,0,5\n")
}
