package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// checkLongWork refuses long work that writes, before it waits for anything.
func (s *Store) checkLongWork(ctx context.Context) error {
	if s.readOnly {
		return model.ErrReadOnly
	}
	return refuseInsideUpdate(ctx)
}

func (l *Log) lockName(work string) string { return fmt.Sprintf("%s-%d", work, l.number) }

// tryLock takes one of the log's locks for long work that writes.
func (l *Log) tryLock(ctx context.Context, work string) (unlock func(), err error) {
	if err := l.store.checkLongWork(ctx); err != nil {
		return nil, err
	}
	return l.store.db.TryLock(ctx, l.lockName(work))
}

func (l *Log) awaitPruneLock(ctx context.Context) (unlock func(), err error) {
	if err := l.store.checkLongWork(ctx); err != nil {
		return nil, err
	}
	return l.store.awaitLock(ctx, l.lockName("prune"))
}

// awaitLock waits for a lock for as long as the context lasts.
func (s *Store) awaitLock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		if unlock, err = s.db.TryLock(ctx, name); !errors.Is(err, sqlstore.ErrLocked) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(takeOverInterval):
		}
	}
}
