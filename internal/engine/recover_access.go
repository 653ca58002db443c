package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// IsRevokedInArchive reports whether the archive has a notice, of any epoch, that ended an
// account of all logs. It works while the store's own log refuses service.
func (s *Store) IsRevokedInArchive(ctx context.Context, accountID string) (bool, error) {
	l, err := s.Log(ctx, model.OwnLogName)
	if err != nil {
		return false, err
	}
	archived, err := l.unread().files.Follow(ctx)
	if err != nil {
		return false, fmt.Errorf("reading the archive's revocations: %w", err)
	}
	_, noticed, err := archived.AllNotices(ctx)
	return slices.ContainsFunc(noticed, func(event segment.Event) bool { return endedAccount(&event) == accountID }), err
}

// endedAccount returns the id of the account that an event revokes or deletes, or "".
func endedAccount(event *segment.Event) string {
	if action := event.Facts.Action; action != model.ActionAccountRevoked && action != model.ActionAccountDeleted {
		return ""
	}
	return event.Facts.Targets[0].ID.Text
}
