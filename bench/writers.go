package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A writeFunc stores one event, which is valid only during the call. Writers are
// numbered from 0.
type writeFunc func(ctx context.Context, writer int, event []byte) error

// measureWriters times so many writers, who share the input between them.
func (t *trial) measureWriters(ctx context.Context, writers int, write writeFunc) error {
	return t.measure(t.Events, func() error { return shareEvents(ctx, t.Input, writers, write) })
}

func shareEvents(ctx context.Context, path string, writers int, write writeFunc) error {
	events, err := openEvents(path)
	if err != nil {
		return err
	}
	defer events.Close()
	var reading sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for writer := range writers {
		group.Go(func() error {
			var buffer [lineBytes]byte
			for {
				reading.Lock()
				event, err := events.next(&buffer)
				reading.Unlock()
				if event == nil {
					return err
				}
				if err := write(ctx, writer, event); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// besideWriter writes again and again, with a pause between, until work ends. It records
// the longest of those writes, which are numbered from 0.
func (t *trial) besideWriter(pause time.Duration, write func(number int) error, work func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	var longest time.Duration
	for number := 0; ; number++ {
		start := time.Now()
		if err := write(number); err != nil {
			return errors.Join(err, <-ended)
		}
		longest = max(longest, time.Since(start))
		select {
		case err := <-ended:
			t.result.LongestWriteMs = longest.Seconds() * 1000
			return err
		case <-time.After(pause):
		}
	}
}
