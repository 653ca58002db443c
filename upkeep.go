package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Operating a store.
type (
	// Upkept is what one round of upkeep did to a log.
	Upkept = model.Upkept
	// Status is the store's health in a few numbers.
	Status = model.Status
)

// DueForUpkeep returns the names of the logs that [Log.Upkeep] has work in. It is one
// query, so an idle log costs nothing.
func (s *Store) DueForUpkeep(ctx context.Context) ([]string, error) {
	return s.engine.DueForUpkeep(ctx)
}

// Upkeep is a log's background work: it finishes pending erasures, makes a checkpoint,
// verifies the events that are new since the last time, and prunes once a whole segment
// is old or an event has been old for a day. It also expires what is past its period. If
// another process is doing so, it returns at once.
//
// A fault is an error, stops the prune, and is reported by [Log.Doctor].
func (l *Log) Upkeep(ctx context.Context) (Upkept, error) { return l.engine.Upkeep(ctx) }

// Status sums up the store's health, cheaply enough for a metric.
func (s *Store) Status(ctx context.Context) (Status, error) { return s.engine.Status(ctx) }

// Grants returns the SQL that gives two PostgreSQL roles the least that they need: one
// for [Options.Database] that can neither change nor delete an event, and one for
// [Options.MaintenanceDatabase]. The tables' owner runs it, again after an upgrade or a
// new projection.
func (s *Store) Grants(ctx context.Context, applicationRole, maintenanceRole string) (string, error) {
	return s.engine.Grants(ctx, applicationRole, maintenanceRole)
}
