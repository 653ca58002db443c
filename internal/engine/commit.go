package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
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
	// The store's mutex guards these.
	queue   []*request
	working bool
}

func (s *Store) submit(r *request) error {
	c := s.committers[int(r.log.number)%len(s.committers)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return model.ErrClosed
	}
	c.queue = append(c.queue, r)
	if !c.working {
		c.working = true
		s.running.Go(c.work)
	}
	return nil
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

// take returns the next group, or ends the committer's work.
func (c *committer) take() (group []*request) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	taken, events, bytes := 0, 0, 0
	for ; taken < len(c.queue) && events < groupEvents && bytes < groupBytes; taken++ {
		if r := c.queue[taken]; r.claimed.CompareAndSwap(false, true) {
			group, events, bytes = append(group, r), events+len(r.batch.events), bytes+r.bytes
		}
	}
	c.queue, c.working = slices.Delete(c.queue, 0, taken), len(group) > 0
	return group
}

// commit sets each request's outcome. One request's failure never fails another.
func (c *committer) commit(group []*request) {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	for _, r := range group {
		r.err = nil
	}
	var locked []*logTx
	began := false
	err := c.store.db.Write(ctx, func(tx *sqlstore.Tx) (err error) {
		began = true
		locked, err = appendGroup(ctx, tx, group)
		return err
	})
	if err == nil {
		for _, t := range locked {
			t.committed()
		}
		return
	}
	unknown := errors.Is(err, sqlstore.ErrUnknownCommit)
	for _, r := range group {
		refusal := r.err
		if r.result, r.err, r.batch.scope = (model.Appended{}), err, nil; unknown {
			r.err = cmp.Or(refusal, r.unknownCommit(err))
			r.log.noteWrite()
		}
	}
	// Nothing was stored. Halving the group finds the request that was the cause.
	if began && !unknown && len(group) > 1 && ctx.Err() == nil {
		c.commit(group[:len(group)/2])
		c.commit(group[len(group)/2:])
	}
}

// appendGroup appends requests that are sorted by log. A request that is refused
// gets its error, and the others go on.
func appendGroup(ctx context.Context, tx *sqlstore.Tx, group []*request) (locked []*logTx, err error) {
	for len(group) > 0 {
		count := 1
		for count < len(group) && group[count].log == group[0].log {
			count++
		}
		batches := make([]*batch, count)
		for i := range batches {
			batches[i] = group[i].batch
		}
		t, err := group[0].log.lock(ctx, tx, batches...)
		if errors.Is(err, sqlstore.ErrDatabase) {
			return nil, err
		}
		for _, r := range group[:count] {
			r.err = err
		}
		if err == nil {
			if err := t.appendRequests(ctx, group[:count]); err != nil {
				return nil, err
			}
			locked = append(locked, t)
		}
		group = group[count:]
	}
	return locked, nil
}

func (t *logTx) appendRequests(ctx context.Context, requests []*request) error {
	if _, err := t.catchUpProjections(ctx); err != nil {
		return err
	}
	for _, r := range requests {
		var err error
		if r.err = t.check(ctx, r.batch); errors.Is(r.err, sqlstore.ErrDatabase) {
			return r.err // the transaction cannot go on
		} else if r.err == nil {
			if r.result, err = t.appendAndProject(ctx, r.batch); err == nil {
				err = remember(ctx, t, r.once, r.result)
			}
		}
		if err != nil {
			return err
		}
	}
	return t.finish(ctx)
}
