package importer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

type clearDigests struct{ hash.Hash }

func (d clearDigests) add(_ context.Context, _ *file, e *event) error {
	digest := e.draft.ClearDigest()
	_, err := d.Write(digest[:])
	return err
}

func (clearDigests) flush(context.Context) error { return nil }

// A derived id comes from what is not sealed. If that changes, importing a file again stores its
// records twice: the changelog must then say so.
func TestWhatIdsAreDerivedFromIsAsInTheFirstRelease(t *testing.T) {
	all := clearDigests{sha256.New()}
	for _, f := range fixtures {
		_, err := run(t.Context(), []string{f.path()}, f.options(t), all)
		testkit.Check(t, err)
	}
	if got := fmt.Sprintf("%x", all.Sum(nil)[:8]); got != "57b6b77123c15785" {
		t.Errorf("the digest of all fixtures is %s", got)
	}
}
