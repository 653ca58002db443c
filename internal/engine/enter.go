package engine

import (
	"context"
	"database/sql"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// closing marks the context of the work that Close itself does.
type closing struct{}

// enter takes a place in each of some queues, for a write that Close will wait for.
func (s *Store) enter(ctx context.Context, queues ...chan struct{}) (leave func(), err error) {
	if err := refuseInsideUpdate(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.closed && ctx.Value(closing{}) == nil {
		s.mu.Unlock()
		return nil, model.ErrClosed
	}
	s.running.Add(1)
	s.mu.Unlock()
	taken := 0
	leave = func() {
		for _, queue := range queues[:taken] {
			<-queue
		}
		s.running.Done()
	}
	for ; taken < len(queues); taken++ {
		select {
		case queues[taken] <- struct{}{}:
		case <-ctx.Done():
			leave()
			return nil, ctx.Err()
		}
	}
	return leave, nil
}

// write runs a transaction that takes no head lock, or that takes them itself.
func (s *Store) write(ctx context.Context, work func(*sqlstore.Tx) error) error {
	leave, err := s.enter(ctx, s.transactions)
	if err != nil {
		return err
	}
	defer leave()
	return s.db.Write(ctx, work)
}

// Transact lends a transaction that takes no head lock.
func (s *Store) Transact(ctx context.Context, work func(context.Context, *sql.Conn) error) error {
	return s.write(ctx, func(tx *sqlstore.Tx) error {
		inside := &Update{}
		defer inside.ended.Store(true)
		conn, err := tx.Lend(ctx)
		if err == nil {
			err = work(context.WithValue(ctx, insideUpdate{}, inside), conn)
		}
		if err != nil {
			return err
		}
		return tx.Reclaim(ctx)
	})
}
