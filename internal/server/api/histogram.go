package api

import (
	"cmp"
	"context"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

type histogramInput struct {
	InLog
	Matching
	Offset int   `query:"offset" minimum:"-1440" maximum:"1440" doc:"The minutes by which the reader's zone is ahead of UTC."`
	Reads  int64 `query:"reads" default:"10000" minimum:"1" maximum:"10000000" doc:"The most events to read."`
}

type previewInput struct {
	InLog
	Keep        string `query:"keep" default:"none"`
	ArchiveKeep string `query:"archive_keep" default:"none"`
	ContextKeep string `query:"context_keep" default:"none"`
}

func previewRetention(ctx context.Context, call *gate.Call, in *previewInput) (lethe.Pruned, error) {
	keep, keepErr := lethe.ParsePeriod(in.Keep)
	archiveKeep, archiveErr := lethe.ParsePeriod(in.ArchiveKeep)
	contextKeep, contextErr := lethe.ParsePeriod(in.ContextKeep)
	if cmp.Or(keepErr, archiveErr, contextErr) != nil {
		return lethe.Pruned{}, problem.Invalid("a period is none, or a whole number and a unit, such as 90d, 12w or 7y, up to 200y")
	}
	return call.Log.PreviewRetention(ctx, lethe.Retention{Keep: keep, ArchiveKeep: archiveKeep, ContextKeep: contextKeep})
}

func (a *API) counting() {
	a.serve(operation{
		Route: route("GET /histogram", account.Reader, gate.Search), id: "countEvents", tag: "Events", summary: "Count events by time and by action",
		description: "Counts from the newest event back, and estimates nothing. If it stops at its bound, uncounted is the last event that it has not looked at. " +
			"With only action, since and until, 200 or more live events count as one read. Unless the caller is a reader, a query that tests a personal value is recorded.",
	}, func(ctx context.Context, call *gate.Call, in *histogramInput) (lethe.Histogram, error) {
		query := in.query(call)
		counted, err := call.Log.Histogram(ctx, query, lethe.HistogramOptions{Offset: time.Duration(in.Offset) * time.Minute, Reads: in.Reads})
		if err != nil {
			return counted, err
		}
		return counted, recordRead(ctx, call.Log, query, false, 0)
	})
	a.serve(operation{
		Route: route("GET /retention/preview", account.Admin, gate.Check), id: "previewRetention", tag: "Retention",
		summary:     "Count what a prune would archive and destroy under another policy",
		description: "A period that is left out is none. It plans as a prune does, and changes nothing.",
	}, previewRetention)
}
