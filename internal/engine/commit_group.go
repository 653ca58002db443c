package engine

import (
	"context"
	"errors"

	"github.com/lethe/lethe/internal/sqlstore"
)

// appendGroup appends requests that are sorted by log. A request that is refused
// gets its error, and the others go on.
func appendGroup(ctx context.Context, tx *sqlstore.Tx, group []*request, expects bool) (locked []*logTx, err error) {
	locks, err := lockGroup(ctx, tx, group, expects)
	if err != nil {
		return nil, err
	}
	for _, k := range locks {
		requests := group[:leadingOfOneLog(group)]
		group = group[len(requests):]
		err := k.begin(ctx)
		if errors.Is(err, sqlstore.ErrDatabase) {
			return nil, err
		}
		for _, r := range requests {
			r.err = err
		}
		if err == nil {
			if err := k.appendRequests(ctx, requests); err != nil {
				return nil, err
			}
			locked = append(locked, k.logTx)
		}
	}
	return locked, nil
}

func leadingOfOneLog(group []*request) (count int) {
	for count < len(group) && group[count].log == group[0].log {
		count++
	}
	return count
}

// lockGroup takes the lock of each of a group's logs, in one round trip or none.
func lockGroup(ctx context.Context, tx *sqlstore.Tx, group []*request, expects bool) (locks []*locking, err error) {
	for len(group) > 0 {
		log, batches := group[0].log, make([]*batch, leadingOfOneLog(group))
		for i := range batches {
			batches[i] = group[i].batch
		}
		k := log.newLocking(tx, batches, log.steady())
		k.sharesProposals = true
		if locks, group = append(locks, k), group[len(batches):]; expects && k.forecast != nil {
			return locks, k.expect(ctx)
		}
		if err := k.ask(ctx); err != nil {
			return nil, err
		}
	}
	return locks, tx.Flush(ctx)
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
				err = t.remember(ctx, r.once, r.result)
			}
		}
		if err != nil {
			return err
		}
	}
	return t.finish(ctx)
}
