package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Answering a person who asks what is held about them.
type (
	// PersonExport is all that a log has of a person.
	PersonExport = model.PersonExport
	// ProjectedRow is a row of a projection's table.
	ProjectedRow = model.ProjectedRow
)

// ExportPerson returns a person's aliases, their events from the database and the archive,
// and their rows in projections. Other people's personal values read [Sealed], as do those
// that the person shares with someone, and the reasons for holds and erasures.
//
// It fails with [ErrUnknownPerson] or an [*AmbiguousError]. Events and rows are read when
// they are ranged over, with ctx.
func (l *Log) ExportPerson(ctx context.Context, who Who) (PersonExport, error) {
	return l.engine.ExportPerson(ctx, who)
}
