package sweep

import (
	"context"
	"sync"
	"time"
)

// A writer that waits for SQLite's lock is in no queue. It tries again after 1, 3, 8,
// 18, 33, 53 and 78 ms, and batches that follow each other closely would starve it.
// A rest that is longer than those gaps, and starts before the last, lets it in.
const (
	longestStretch = 66 * time.Millisecond
	rest           = 26 * time.Millisecond
)

// pace makes a sweep of SQLite rest between stretches of work.
type pace struct {
	mutex sync.Mutex
	// The stretch began at since. Its last step ended at until, and took so long.
	since, until time.Time
	took         time.Duration
}

func (p *pace) run(ctx context.Context, step func() error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if idle := time.Since(p.until); idle >= rest {
		p.since = time.Now()
	} else if time.Since(p.since)+p.took > longestStretch {
		select {
		case <-time.After(rest - idle):
		case <-ctx.Done():
			return ctx.Err()
		}
		p.since = time.Now()
	}
	start := time.Now()
	err := step()
	p.until = time.Now()
	p.took = p.until.Sub(start)
	return err
}
