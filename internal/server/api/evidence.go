package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/report"
)

type bundleInput struct {
	InLog
	Matching
	First    int64 `query:"first" minimum:"0" doc:"The first event to consider."`
	Last     int64 `query:"last" minimum:"0" doc:"The last event to consider."`
	Disclose bool  `query:"disclose" doc:"Lets whoever has the bundle read its personal values."`
	Extends  int64 `query:"extends" minimum:"0" doc:"The size of a checkpoint that you kept, which the bundle will prove the log to extend."`
}

type reportInput struct {
	InLog
	Since string `query:"since" doc:"The period's start: a date, a time, or a period ago such as 90d."`
	Until string `query:"until" doc:"The first date or time after the period."`
}

func (a *API) evidence() {
	a.serveRaw(operation{
		Route: route("GET /bundle", account.Auditor, gate.Export), id: "exportBundle", tag: "Proof", response: textOf(exportTypes[export.Bundle]),
		summary:     "Export events with their proofs",
		description: "Streams a bundle for lethe verify --bundle, and is recorded as an export. Personal values stay sealed unless they are asked for.",
	}, exportBundle)
	a.serveRaw(operation{
		Route: route("GET /report", account.Auditor, gate.Check), id: "getReport", tag: "Proof", response: textOf("text/html"),
		summary:     "Get an auditor's report on a period",
		description: "Verifies the log, and answers with one self-contained page that holds nothing personal. Faults are in the page, which is 200 all the same.",
	}, a.report)
}

func exportBundle(ctx context.Context, call *gate.Call, in *bundleInput) error {
	summary, err := call.Log.SummarizeQuery(ctx, in.query(call))
	if err != nil {
		return err
	}
	// Which events match a personal value says something of it, even if none is disclosed.
	read := reading{QuerySummary: summary, Pseudonyms: !in.Disclose && !summary.TestsSealed, Format: export.Bundle}
	return sendExport(ctx, call, export.Bundle, func() error { return record(ctx, call.Log, "events.exported", read) }, func(w io.Writer) error {
		_, err := call.Log.WriteBundle(ctx, w, lethe.BundleOptions{Query: in.Text, First: in.First, Last: in.Last, Disclose: in.Disclose, Extends: in.Extends})
		return err
	})
}

func (a *API) report(ctx context.Context, call *gate.Call, in *reportInput) (err error) {
	var options report.Options
	if options.Since, err = query.ParseBound("since", in.Since, a.Store.Now()); err != nil {
		return err
	}
	if options.Until, err = query.ParseBound("until", in.Until, a.Store.Now()); err != nil {
		return err
	}
	var page bytes.Buffer
	if _, err := report.Write(ctx, &page, call.Log, options); err != nil {
		return err
	}
	call.Header().Set("Content-Type", "text/html; charset=utf-8")
	call.Header().Set("Content-Security-Policy", report.ContentSecurityPolicy()+"; frame-ancestors 'none'")
	call.WriteHeader(http.StatusOK)
	_, err = page.WriteTo(call)
	return err
}
