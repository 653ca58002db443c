package gate

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/problem"
)

// Limits bound the work that the server takes on. Zero is the default.
type Limits struct {
	// PerSecond and PerCaller are one caller's requests in a second, and at once.
	PerSecond, PerCaller int
	// InFlight is all requests at once, and BodyBytes all their bodies.
	InFlight  int
	BodyBytes int64
	// Patience is how long a request waits for a place in its lane.
	Patience time.Duration
}

// defaultPerSecond is more than one server appends, so it only stops a flood of cheap requests.
const defaultPerSecond = 50_000

// Lane is a kind of work, which has places of its own so that it cannot crowd out another.
type Lane int

// The lanes.
const (
	// Quick reads a row or two.
	Quick Lane = iota
	// Append waits for a shared commit, and is bounded by the bytes of its bodies.
	Append
	// Change is a transaction of its own, and Search holds a page of events.
	Change
	Search
	// Check reads a whole log, and holds a connection while it does.
	Check
	Export
	Tail
	// Relay passes requests on to other routes, whose lanes then bound them.
	Relay
	// unpack is no route's. See [Call.PackedBody].
	unpack
)

var lanes = map[Lane]struct {
	places  int64
	timeout time.Duration
}{
	Quick: {timeout: 30 * time.Second}, Append: {timeout: 3 * time.Minute},
	Change: {8, 5 * time.Minute}, Search: {8, 5 * time.Minute},
	Check: {places: 2}, Export: {places: 4}, Tail: {places: 512}, unpack: {places: 2},
}

func (g *Gate) setLimits(l Limits) {
	g.limits = Limits{
		PerSecond: cmp.Or(l.PerSecond, defaultPerSecond), PerCaller: cmp.Or(l.PerCaller, 256), InFlight: cmp.Or(l.InFlight, 2048),
		BodyBytes: cmp.Or(l.BodyBytes, 2*lethe.MaxBatchBytes), Patience: cmp.Or(l.Patience, 10*time.Second),
	}
	g.bodies, g.lanes = semaphore.NewWeighted(g.limits.BodyBytes), map[Lane]*semaphore.Weighted{}
	for lane, kind := range lanes {
		if kind.places > 0 {
			g.lanes[lane] = semaphore.NewWeighted(kind.places)
		}
	}
	g.shares, _ = lru.New[string, *share](1 << 14) // fails only for a size below one
}

// share is one caller's part of the server.
type share struct {
	rate     *rate.Limiter
	inFlight atomic.Int64
}

func (g *Gate) takeShare(call *Call) error {
	s, known := g.shares.Get(call.Caller.Party.ID)
	if !known {
		s = &share{rate: rate.NewLimiter(rate.Limit(g.limits.PerSecond), g.limits.PerSecond)}
		if earlier, lost, _ := g.shares.PeekOrAdd(call.Caller.Party.ID, s); lost {
			s = earlier
		}
	}
	if call.share = s; s.inFlight.Add(1) > int64(g.limits.PerCaller) || !s.rate.AllowN(g.Now(), 1) {
		return problem.New(http.StatusTooManyRequests, "rate_limited", "this key is making too many requests").After(time.Second)
	}
	return nil
}

func (g *Gate) enterLane(ctx context.Context, call *Call, lane Lane) error {
	err := g.awaitPlace(ctx, g.lanes[lane])
	if err == nil {
		call.lane = g.lanes[lane]
	}
	return err
}

func (g *Gate) awaitPlace(ctx context.Context, places *semaphore.Weighted) error {
	if places != nil && !places.TryAcquire(1) {
		waiting, cancel := context.WithTimeout(ctx, g.limits.Patience)
		defer cancel()
		if places.Acquire(waiting, 1) != nil {
			return cmp.Or[error](ctx.Err(), problem.Overloaded())
		}
	}
	return nil
}

// Reserve counts bytes that the request holds in memory until it ends. One request alone
// always fits.
func (c *Call) Reserve(bytes int64) error {
	bytes = min(bytes, c.gate.limits.BodyBytes-c.reserved)
	if bytes <= 0 {
		return nil
	}
	if !c.gate.bodies.TryAcquire(bytes) {
		return problem.Overloaded()
	}
	c.reserved += bytes
	return nil
}

func (c *Call) release() {
	if c.share != nil {
		c.share.inFlight.Add(-1)
	}
	if c.lane != nil {
		c.lane.Release(1)
	}
	if c.reserved > 0 {
		c.gate.bodies.Release(c.reserved)
	}
}
