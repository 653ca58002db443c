// Package parallel spreads a loop over the cores.
package parallel

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Below minChunk items, starting a goroutine costs more than it saves.
const minChunk = 128

// Chunks calls work on ranges that together cover [0, count), and returns an
// error of any of them.
func Chunks(count int, work func(start, end int) error) error {
	chunks := min(runtime.GOMAXPROCS(0), count/minChunk)
	if chunks <= 1 {
		return work(0, count)
	}
	var group errgroup.Group
	for i := range chunks {
		group.Go(func() error { return work(i*count/chunks, (i+1)*count/chunks) })
	}
	return group.Wait()
}
