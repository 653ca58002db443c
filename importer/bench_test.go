package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// BenchmarkDryRun measures reading and drafting, without a store.
func BenchmarkDryRun(b *testing.B) {
	for _, name := range []string{"billing.ndjson", "cloudtrail.json", "kubernetes-audit.ndjson"} {
		sample, err := os.ReadFile(filepath.Join("../examples/sample", name))
		testkit.Check(b, err)
		text := strings.Repeat(string(sample), (8<<20)/len(sample))
		path := write(b, filepath.Join(b.TempDir(), name), text)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if preview, err := DryRun(b.Context(), []string{path}, Options{}); err != nil || preview.Rejected > 0 {
					b.Fatalf("%+v, %v", preview, err)
				}
			}
		})
	}
}
