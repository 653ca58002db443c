package lethevet_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/lethe/lethe/lethevet"
)

func TestEachRuleOnBrokenAndMendedCode(t *testing.T) {
	t.Parallel()
	analysistest.Run(t, analysistest.TestData(), lethevet.Analyzer, "example.org/...")
}
