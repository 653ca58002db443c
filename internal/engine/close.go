package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe/internal/model"
)

// closeTimeout bounds the wait for the database and the archive, for each log.
const closeTimeout = 30 * time.Second

// Close waits for appends, makes the checkpoints that are due, and disconnects.
func (s *Store) Close() error {
	s.mu.Lock()
	wasClosed, applicationDB := s.closed, s.applicationDB
	s.closed = true
	s.endCommitters()
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	s.stopTicking()
	s.running.Wait()
	failures := []error{s.eachOpenLog((*Log).close)}
	s.lastCosignatures()
	if applicationDB != nil {
		failures = append(failures, applicationDB.Close())
	}
	return errors.Join(append(failures, s.db.Close())...)
}

func (l *Log) close() error {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), closing{}, true), closeTimeout)
	defer cancel()
	_ = l.drainIfUsed(ctx) // the inbox is durable, and any process drains it
	if err := l.checkpointIfDue(ctx); err != nil && !errors.Is(err, model.ErrNoLog) {
		return fmt.Errorf("the events of log %q are stored, but their checkpoint is not: %w", l.name, err)
	}
	return nil
}
