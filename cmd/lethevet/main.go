// Command lethevet checks that projections depend on nothing but their events.
//
//	go install github.com/lethe/lethe/cmd/lethevet@latest
//	go vet -vettool="$(command -v lethevet)" ./...
package main

import (
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/lethe/lethe/lethevet"
)

func main() { unitchecker.Main(lethevet.Analyzer) }
