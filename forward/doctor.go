package forward

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lethe/lethe"
)

// With adds a health check to a store's options: [lethe.Log.Doctor] then reports each destination
// that fails, has stopped by itself, or whose row was changed or deleted outside Lethe.
func With(options lethe.Options) lethe.Options {
	options.Checks = append(slices.Clip(options.Checks), checkDestinations)
	return options
}

// checkup is one run of the health check.
type checkup struct {
	*Forwarder
	log    *lethe.Log
	info   lethe.LogInfo
	health *lethe.Health
}

// find makes a finding whose fix is a command of the log, after any other steps.
func (c checkup) find(severity lethe.Severity, code, message, first, command string) {
	c.health.Add(lethe.Finding{Severity: severity, Code: code, Message: message, Fix: first + "lethe --log " + c.log.Name() + " " + command})
}

// checkDestinations reads the log's size, then the rows, and then the events. So a destination
// that was created within that size has its row, or has an event that says why not.
func checkDestinations(ctx context.Context, log *lethe.Log, options lethe.DoctorOptions, health *lethe.Health) error {
	info, err := log.Info(ctx)
	if err != nil {
		return err
	}
	c := checkup{New(log.Store(), Options{}), log, info, health}
	rows, err := rowsOf(ctx, c.store.DB(), info.ID)
	for i := 0; err == nil && i < len(rows); i++ {
		err = c.checkRow(ctx, rows[i])
	}
	if err == nil {
		err = c.checkMissing(ctx, rows, options.Repair)
	}
	if errors.Is(err, lethe.ErrDamaged) {
		c.find(lethe.SeverityCritical, "damaged", err.Error(), "", "verify")
		return nil
	}
	return err
}

func (c checkup) checkRow(ctx context.Context, r row) error {
	d := r.at(c.info)
	if checkName(d.Name) != nil {
		d.Name = "NAME" // a changed one may hold any text
	}
	switch _, err := r.unwrap(ctx, c.log); {
	case errors.Is(err, lethe.ErrDamaged):
		// A change since the row was read destroys the secret that it names.
		rows, err := rowsOf(ctx, c.store.DB(), c.info.ID)
		if slices.ContainsFunc(rows, func(now row) bool { return now.ID == r.ID && now.secret == r.secret }) {
			c.find(lethe.SeverityCritical, "destination_changed", "the settings or the secret of destination "+d.Name+" were changed outside Lethe",
				"restore its rows of lethe_destinations and lethe_keys from a backup, or create it again after: ", "forward delete "+d.Name)
		}
		return err
	case err != nil:
		return err
	case !c.isAsSaved(r):
		c.find(lethe.SeverityCritical, "destination_changed", "the cursor or the state of destination "+d.Name+" was changed outside Lethe",
			"", "forward change "+d.Name+" --after SEQ, with the last event that the receiver has, and then resume it")
	case d.Advice() != "":
		fix := "resume"
		if d.State == Failing {
			fix = "test"
		}
		c.find(lethe.SeverityWarning, "destination_"+string(d.State), fmt.Sprintf("destination %s has a lag of %d: %s", d.Name, d.Lag, d.Advice()), "", "forward "+fix+" "+d.Name)
	}
	return nil
}

func (c checkup) checkMissing(ctx context.Context, rows []row, repair bool) error {
	created, recovered := map[string]int64{}, int64(0)
	for event, err := range c.log.Search(ctx, lethe.Query{Text: "action:lethe.destination.created,lethe.destination.deleted,lethe.recovered", OldestFirst: true, Pseudonyms: true}) {
		switch {
		case err != nil:
			return err
		case event.Action == "lethe.recovered":
			recovered = event.Seq
		case len(event.Targets) == 0:
		case event.Action == "lethe.destination.deleted":
			delete(created, event.Targets[0].ID)
		case event.Seq <= c.info.Events:
			created[event.Targets[0].ID] = event.Seq
		}
	}
	now, err := c.log.Info(ctx) // an expiry may have taken a deletion from under the search
	for _, id := range slices.Sorted(maps.Keys(created)) {
		const first = "restore its row of lethe_destinations from a backup, or create it again after: "
		switch seq := created[id]; {
		case err != nil, seq <= now.Expired, slices.ContainsFunc(rows, func(r row) bool { return r.ID == id }):
		case repair:
			err = c.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
				return record(ctx, tx, "deleted", Destination{ID: id}, struct{}{})
			})
			c.health.Repaired = append(c.health.Repaired, fmt.Sprintf("recorded as deleted the destination that event %d created, whose row is missing", seq))
		case seq < recovered: // a recovery adopts events from the archive, but no rows
			c.find(lethe.SeverityWarning, "destination_lost", fmt.Sprintf("the destination that event %d created, before a recovery, has no row", seq), first, "doctor --repair")
		default:
			c.find(lethe.SeverityCritical, "destination_missing", fmt.Sprintf("the row of the destination that event %d created was deleted outside Lethe", seq), first, "doctor --repair")
		}
	}
	return err
}
