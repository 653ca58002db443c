package lethetest

import (
	"sync"
	"time"
)

// Clock is a store's clock. It starts at 2026-01-01 UTC, moves only when told to, and
// is safe for concurrent use.
type Clock struct {
	mutex sync.Mutex
	now   time.Time
}

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.now
}

// Advance moves the clock on, or back if the duration is negative.
func (c *Clock) Advance(by time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.now = c.now.Add(by)
}
