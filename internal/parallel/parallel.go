// Package parallel spreads work over the cores.
package parallel

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// Below minShare items for each, another goroutine costs more than it saves.
	minShare = 16
	// Each core takes so many chunks, so that one that starts late holds nobody up.
	chunksEach = 6
)

// Chunks calls work on ranges that together cover [0, count), and returns an
// error of any of them.
func Chunks(count int, work func(start, end int) error) error {
	if count < 2*minShare {
		return work(0, count)
	}
	workers := min(runtime.GOMAXPROCS(0), count/minShare)
	chunks := chunksEach * workers
	var taken atomic.Int64
	take := func() (err error) {
		for i := int(taken.Add(1)); i <= chunks && err == nil; i = int(taken.Add(1)) {
			err = work((i-1)*count/chunks, i*count/chunks)
		}
		return err
	}
	var group errgroup.Group
	for range workers - 1 {
		group.Go(take)
	}
	return cmp.Or(take(), group.Wait())
}

// Start begins work in the background. wait returns its result, and may be called once.
func Start[Result any](work func() Result) (wait func() Result) {
	done := make(chan Result, 1)
	go func() { done <- work() }()
	return func() Result { return <-done }
}
