package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

const (
	// A commit takes waiting appends until it has this much.
	groupEvents = 8192
	groupBytes  = 8 << 20
	// commitTimeout keeps a server that has gone silent from holding a committer for ever.
	commitTimeout = 5 * time.Minute
	// commitGrace is how long a caller whose context has ended still waits for a
	// commit under way, because a known outcome is worth more than a quick return.
	commitGrace = 2 * time.Second
)

// request is one append, waiting for its commit.
type request struct {
	log   *Log
	batch *batch
	bytes int
	once  *once
	// claimed is set by the committer that takes the request, or by the caller
	// that gives it up: whichever is first.
	claimed atomic.Bool
	done    chan struct{}
	result  model.Appended
	err     error
}

func (r *request) wait(ctx context.Context) (model.Appended, error) {
	select {
	case <-r.done:
	case <-ctx.Done():
		if r.claimed.CompareAndSwap(false, true) {
			return model.Appended{}, ctx.Err()
		}
		select {
		case <-r.done:
		case <-time.After(commitGrace):
			return model.Appended{}, r.unknownCommit(ctx.Err())
		}
	}
	if r.err == nil {
		r.log.promote(r.batch)
		r.log.store.notify(ctx, r.batch.appended())
	}
	return r.result, r.err
}

func (r *request) unknownCommit(cause error) error {
	return &model.UnknownCommitError{IDs: r.batch.ids(), Err: cause}
}

// committer commits the appends of some logs. Those that arrive during one commit
// share the next, with no timer, so a lone writer commits at once.
type committer struct {
	store *Store
	// The store's mutex guards these. wake is set once the goroutine runs.
	queue []*request
	wake  *sync.Cond
}

func (s *Store) submit(r *request) error {
	c := s.committers[int(r.log.number)%len(s.committers)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return model.ErrClosed
	}
	if c.queue = append(c.queue, r); c.wake == nil {
		c.wake = sync.NewCond(&s.mu)
		s.running.Go(c.work)
	}
	c.wake.Signal()
	return nil
}

// endCommitters lets each end once its queue is empty. The store is closed.
func (s *Store) endCommitters() {
	for _, c := range s.committers {
		if c.wake != nil {
			c.wake.Signal()
		}
	}
}

func (c *committer) work() {
	for group := c.take(); len(group) > 0; group = c.take() {
		// Heads are locked in order of their numbers, so committers cannot deadlock.
		slices.SortStableFunc(group, func(a, b *request) int { return cmp.Compare(a.log.number, b.log.number) })
		c.commit(group)
		for _, r := range group {
			close(r.done)
		}
		if len(group) > 1 {
			// Writers that append again at once can then join the next commit.
			runtime.Gosched()
		}
	}
}

// take waits for the next group, which is empty once the store is closed.
func (c *committer) take() (group []*request) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	for len(group) == 0 && (len(c.queue) > 0 || !c.store.closed) {
		if len(c.queue) == 0 {
			c.wake.Wait()
		}
		taken, events, bytes := 0, 0, 0
		for ; taken < len(c.queue) && events < groupEvents && bytes < groupBytes; taken++ {
			if r := c.queue[taken]; r.claimed.CompareAndSwap(false, true) {
				group, events, bytes = append(group, r), events+len(r.batch.events), bytes+r.bytes
			}
		}
		c.queue = slices.Delete(c.queue, 0, taken)
	}
	return group
}

// commit sets each request's outcome. One request's failure never fails another.
func (c *committer) commit(group []*request) {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	var locked []*logTx
	began, expects := false, c.canExpect(group)
	err := c.store.db.Write(ctx, func(tx *sqlstore.Tx) (err error) {
		began = true
		for _, r := range group {
			r.forgetAttempt()
		}
		locked, err = appendGroup(ctx, tx, group, expects)
		return err
	})
	if err == nil {
		for _, t := range locked {
			t.committed()
			t.forecast.follow(t)
		}
		return
	}
	unknown := errors.Is(err, sqlstore.ErrUnknownCommit)
	for _, r := range group {
		refusal := r.err
		if r.result, r.err = (model.Appended{}), err; unknown {
			r.err = cmp.Or(refusal, r.unknownCommit(err))
			r.log.noteWrite()
		}
		// It may have been prepared on what the transaction wrote, unless that never ran.
		if !sqlstore.IsOvertaken(err) {
			r.batch.scope = nil
		}
	}
	switch {
	case !began || unknown || ctx.Err() != nil:
	case expects:
		// A handler too may have failed only for what was expected.
		group[0].log.forecast.plain = 0
		c.commit(group)
	case len(group) > 1:
		// Nothing was stored. Halving the group finds the request that was the cause.
		c.commit(group[:len(group)/2])
		c.commit(group[len(group)/2:])
	}
}

// forgetAttempt drops what a transaction that was rolled back said of the request.
func (r *request) forgetAttempt() {
	r.result, r.err = model.Appended{}, nil
	for i := range r.batch.events {
		if read := r.batch.events[i].read; read != nil {
			read.Seq = 0
		}
	}
}

// canExpect reports whether a group is worth sending without waiting for its lock.
func (c *committer) canExpect(group []*request) bool {
	log := group[0].log
	return c.store.db.CanExpect() && leadingOfOneLog(group) == len(group) && log.steady() != nil &&
		log.forecast.plain >= steadyAfter && c.store.now().Sub(log.forecast.at) < busyFor
}
