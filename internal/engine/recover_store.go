package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// Recover brings every log in line with the archive. One log's failure does not stop the others.
func (s *Store) Recover(ctx context.Context, options model.RecoverOptions) (done []model.Recovery, failures error) {
	if s.readOnly && !options.DryRun {
		return nil, model.ErrReadOnly
	}
	markers, err := s.markers(ctx, "")
	if err != nil {
		return nil, err
	}
	rows, err := s.db.Logs(ctx)
	if err != nil {
		return nil, err
	}
	done = []model.Recovery{}
	for _, row := range rows {
		if recovery, err := s.recoverLog(ctx, &row, options); err != nil {
			failures = errors.Join(failures, fmt.Errorf("log %q: %w", row.Name, err))
		} else if recovery != nil {
			done = append(done, *recovery)
		}
	}
	gone := slices.DeleteFunc(markers, func(m segment.Marker) bool {
		return slices.ContainsFunc(rows, func(row sqlstore.Log) bool { return row.ID == m.ID })
	})
	for _, marker := range gone {
		done = append(done, model.Recovery{Log: marker.Name, Gone: true})
	}
	if len(gone) > 0 && !options.DryRun {
		failures = errors.Join(failures, s.giveUp(ctx, gone))
	}
	return done, failures
}

// giveUp frees the names of logs that were made after the backup. Their files stay.
func (s *Store) giveUp(ctx context.Context, gone []segment.Marker) error {
	// The store's own log may be one of them, and must be replaced before it can record any.
	for _, marker := range gone {
		if marker.Name == model.OwnLogName {
			if err := marker.MarkGone(ctx, s.archive, s.goneKey()); err != nil {
				return err
			}
		}
	}
	for _, marker := range gone {
		if err := s.recordOfLog(ctx, "log.lost", marker); err != nil {
			return err
		}
		if err := marker.MarkGone(ctx, s.archive, s.goneKey()); err != nil {
			return err
		}
	}
	return nil
}

// recordOfLog appends an event about a log to the store's own.
func (s *Store) recordOfLog(ctx context.Context, name string, log segment.Marker) error {
	own, err := s.OwnLog(ctx)
	if err != nil {
		return err
	}
	return own.RecordActivity(ctx, model.Activity{Name: name, Targets: []model.Party{{Type: "log", ID: log.ID, Name: log.Name}}})
}
