package api

import (
	"cmp"
	"context"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

type retentionChange struct {
	Keep        *string `json:"keep,omitempty" doc:"How long events stay in the database, such as 90d or 7y, or none."`
	ArchiveKeep *string `json:"archive_keep,omitempty" doc:"The age at which events are destroyed in the archive too. It is at least keep."`
	ContextKeep *string `json:"context_keep,omitempty" doc:"The age at which the context and IP addresses of events appended from now on are destroyed."`
	LateWindow  *string `json:"late_window,omitempty" doc:"How long after an erasure a late event about the person is stored redacted."`
}

type pruning struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Says what would move or expire, and changes nothing."`
}

type rebuilding struct {
	Projections []string          `json:"projections,omitempty" doc:"The default is all."`
	FromArchive bool              `json:"from_archive,omitempty" doc:"Uses no snapshot."`
	AfterExpiry lethe.AfterExpiry `json:"after_expiry,omitempty" enum:"old-snapshot,remaining" doc:"Starts a new version that has stalled on expired events: from the rows of the version before, or giving up what came of those events."`
}

// Bodiless is the input of a write that needs no more than its log.
type Bodiless struct {
	InLog
	Repeatable
}

func (a *API) upkeep() {
	a.serve(operation{
		Route: route("GET /retention", account.Reader, gate.Quick), id: "getRetention", tag: "Retention", summary: "Show the log's policy",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (lethe.Retention, error) {
		return call.Log.Retention(ctx)
	})
	a.serve(operation{
		Route: route("PATCH /retention", account.Admin, gate.Change), id: "changeRetention", tag: "Retention",
		summary: "Change the log's policy", description: "Changes the periods that are given, and leaves the others. A period is at least 1d.",
	}, changeRetention)
	a.serve(operation{
		Route: route("POST /prune", account.Admin, gate.Check), id: "prune", tag: "Retention",
		summary: "Move old events to the archive now", description: "Searches, erasures and proofs still reach them. It also destroys what is past archive_keep or context_keep, unless a hold keeps it.",
	}, func(ctx context.Context, call *gate.Call, in *writing[*pruning]) (lethe.Pruned, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Pruned, error) {
			return call.Log.Prune(ctx, lethe.PruneOptions{DryRun: cmp.Or(in.Body, &pruning{}).DryRun})
		})
	})
	a.serve(operation{
		Route: route("GET /doctor", account.Auditor, gate.Check), id: "doctor", tag: "Health",
		summary: "Report the log's health", description: "It changes nothing. Each finding comes with its fix.",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (lethe.Health, error) {
		return call.Log.Doctor(ctx, lethe.DoctorOptions{})
	})
	a.serve(operation{
		Route: route("POST /repair", account.Admin, gate.Check), id: "repair", tag: "Health",
		summary:     "Mend what needs no decision, and report the log's health",
		description: "Destroys erased keys that came back, finishes pending erasures, catches projections up, and deletes accounts whose rows were changed outside Lethe.",
	}, func(ctx context.Context, call *gate.Call, in *Bodiless) (lethe.Health, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Health, error) {
			return call.Log.Doctor(ctx, lethe.DoctorOptions{Repair: true})
		})
	})
	a.serve(operation{
		Route: route("POST /rebuild", account.Admin, gate.Check), id: "rebuild", tag: "Health",
		summary: "Replay the log into projections", description: "Appends go on meanwhile. If it fails, the old rows stay.",
	}, func(ctx context.Context, call *gate.Call, in *writing[*rebuilding]) (lethe.Rebuilt, error) {
		asked := cmp.Or(in.Body, &rebuilding{})
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Rebuilt, error) {
			options := lethe.RebuildOptions{Projections: asked.Projections, FromArchive: asked.FromArchive}
			if asked.AfterExpiry != "" {
				return call.Log.RebuildAfterExpiry(ctx, asked.AfterExpiry, options)
			}
			return call.Log.Rebuild(ctx, options)
		})
	})
}

func changeRetention(ctx context.Context, call *gate.Call, in *writing[retentionChange]) (lethe.Retention, error) {
	keep, keepErr := readPeriod("keep", in.Body.Keep)
	archiveKeep, archiveErr := readPeriod("archive_keep", in.Body.ArchiveKeep)
	contextKeep, contextErr := readPeriod("context_keep", in.Body.ContextKeep)
	lateWindow, lateErr := readPeriod("late_window", in.Body.LateWindow)
	if err := cmp.Or(keepErr, archiveErr, contextErr, lateErr); err != nil {
		return lethe.Retention{}, err
	}
	if in.Body == (retentionChange{}) {
		return lethe.Retention{}, problem.Invalid("nothing to change: give keep, archive_keep, context_keep or late_window")
	}
	return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Retention, error) {
		return call.Log.UpdateRetention(ctx, func(policy *lethe.Retention) {
			policy.Keep, policy.LateWindow = *cmp.Or(keep, &policy.Keep), *cmp.Or(lateWindow, &policy.LateWindow)
			policy.ArchiveKeep, policy.ContextKeep = *cmp.Or(archiveKeep, &policy.ArchiveKeep), *cmp.Or(contextKeep, &policy.ContextKeep)
		})
	})
}

// readPeriod returns nil for a period that was left out.
func readPeriod(field string, text *string) (*lethe.Period, error) {
	if text == nil {
		return nil, nil
	}
	period, err := lethe.ParsePeriod(*text)
	if err != nil {
		p := problem.Invalid("body." + field + ": must be none, or a whole number and a unit, such as 90d, 12w or 7y, up to 200y")
		p.Field = "body." + field
		return nil, p
	}
	return &period, nil
}
