package engine

import (
	"context"
	"fmt"
	"strconv"

	"github.com/lethe/lethe/internal/model"
)

// tryLock takes one of the log's locks for long work that writes.
func (l *Log) tryLock(ctx context.Context, name string) (unlock func(), err error) {
	if l.store.readOnly {
		return nil, model.ErrReadOnly
	}
	if err := refuseInsideUpdate(ctx); err != nil {
		return nil, err
	}
	return l.store.db.TryLock(ctx, fmt.Sprintf("%s-%d", name, l.number))
}

func (l *Log) awaitPruneLock(ctx context.Context) (unlock func(), err error) {
	if l.store.readOnly {
		return nil, model.ErrReadOnly
	}
	if err := refuseInsideUpdate(ctx); err != nil {
		return nil, err
	}
	return l.store.awaitLock(ctx, "prune-"+strconv.FormatInt(int64(l.number), 10))
}
