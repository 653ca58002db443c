package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/server/gate"
)

// A page ends early once it has maxPageBytes of events.
const maxPageBytes = 4 << 20

// Matching is part of the input of every operation that takes a query.
type Matching struct {
	Text string `query:"q" doc:"A query, such as actor:ana@example.org action:member.* since:7d. Empty matches every event."`
}

// query is what the caller's role lets them ask.
func (m Matching) query(call *gate.Call) lethe.Query {
	return lethe.Query{Text: m.Text, Pseudonyms: !call.Caller.Role.Includes(account.Auditor)}
}

type searchInput struct {
	InLog
	Matching
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"10000" doc:"The most events. A page also ends at 4 MiB."`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before. It never expires."`
}

type page struct {
	Events     []eventJSON   `json:"events"`
	NextCursor string        `json:"next_cursor" doc:"Leads to older events. Empty on the last page."`
	Faults     []lethe.Fault `json:"faults,omitempty" doc:"Events that are damaged, and so could not be read or matched."`
	Expired    int64         `json:"expired,omitempty" doc:"On the last page: the events up to this one have expired, and were not searched."`
}

type exportInput struct {
	InLog
	Matching
	Format export.Format `query:"format" default:"ndjson" enum:"ndjson,csv"`
}

var exportTypes = map[export.Format]string{export.NDJSON: "application/x-ndjson", export.CSV: "text/csv", export.Bundle: "application/x-ndjson", export.JSON: "application/json", export.HTML: "text/html"}

func (a *API) reading() {
	a.serve(operation{
		Route: route("GET /events", account.Reader, gate.Search), id: "searchEvents", tag: "Events",
		summary: "Search events, newest first",
		description: "Covers the database and the archive. To a reader, every sealed value reads [sealed] and matches nothing, and people are " +
			"known by their subject ids. For any other role, a search that shows or tests a personal value is recorded.",
	}, search)
	a.serveRaw(operation{
		Route: route("GET /export", account.Reader, gate.Export), id: "exportEvents", tag: "Events",
		response: textOf(exportTypes[export.NDJSON], exportTypes[export.CSV]),
		summary:  "Export events, oldest first",
		description: "Streams every match, and is recorded. A later erasure cannot reach the copy. " +
			"The header Lethe-Expired has the last event that has expired, if any has. If it fails part of the way, the connection is cut, so that the part cannot pass for the whole.",
	}, exportEvents)
}

// reading is the data of the event that records a read.
type reading struct {
	lethe.QuerySummary
	Pseudonyms bool          `json:"pseudonyms,omitempty"`
	Format     export.Format `json:"format,omitempty"`
	Events     *int          `json:"events,omitempty"`
}

// record comes before the answer, so that nothing is disclosed unrecorded.
func record[Data any](ctx context.Context, log *lethe.Log, name string, data Data) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return log.RecordActivity(ctx, lethe.Activity{Name: name, Data: text})
}

func search(ctx context.Context, call *gate.Call, in *searchInput) (found page, err error) {
	query := in.query(call)
	query.Cursor, query.Limit = in.Cursor, in.Limit+1
	unsealed, bytes, cursor := false, 0, ""
	for event, err := range call.Log.Search(ctx, query) {
		if err != nil && event.Seq == 0 {
			return page{}, err
		}
		if len(found.Events)+len(found.Faults) == in.Limit || bytes >= maxPageBytes {
			found.NextCursor = cursor
			break
		}
		if cursor = event.Cursor; err != nil {
			found.Faults = append(found.Faults, lethe.Fault{Seq: event.Seq, Problem: err.Error()})
			continue
		}
		found.Events = append(found.Events, eventJSON(event.JSON))
		unsealed, bytes = unsealed || event.Unsealed, bytes+len(event.JSON)
	}
	if found.NextCursor == "" {
		info, err := call.Log.Info(ctx)
		if found.Expired = info.Expired; err != nil {
			return page{}, err
		}
	}
	if err := call.Reserve(int64(bytes)); err != nil {
		return found, err
	}
	return found, recordRead(ctx, call.Log, query, unsealed, len(found.Events))
}

// recordRead records a query that has shown a personal value, or tested one.
func recordRead(ctx context.Context, log *lethe.Log, query lethe.Query, unsealed bool, events int) error {
	if query.Pseudonyms {
		return nil
	}
	summary, err := log.SummarizeQuery(ctx, query)
	if err == nil && (unsealed || summary.TestsSealed) {
		err = record(ctx, log, "events.read", reading{QuerySummary: summary, Events: &events})
	}
	return err
}

func exportEvents(ctx context.Context, call *gate.Call, in *exportInput) error {
	query := in.query(call)
	query.OldestFirst = true
	summary, err := call.Log.SummarizeQuery(ctx, query)
	if err != nil {
		return err
	}
	read := reading{QuerySummary: summary, Pseudonyms: query.Pseudonyms, Format: in.Format}
	return sendExport(ctx, call, in.Format, func() error { return record(ctx, call.Log, "events.exported", read) }, func(w io.Writer) error {
		_, err := export.Write(w, in.Format, call.Log.Search(ctx, query))
		return err
	})
}

// sendExport streams a file as the answer.
func sendExport(ctx context.Context, call *gate.Call, format export.Format, recordIt func() error, write func(io.Writer) error) error {
	out := &exportWriter{ctx: ctx, call: call, format: format, unrecorded: recordIt}
	buffer := bufio.NewWriterSize(out, 64<<10)
	err := write(buffer)
	if err == nil {
		err = buffer.Flush()
	}
	if err == nil && out.unrecorded != nil {
		_, err = out.Write(nil)
	}
	return err
}

// exportWriter records an export just before its first byte, so that one that fails
// earlier leaves no event and an export never holds its own.
type exportWriter struct {
	ctx        context.Context
	call       *gate.Call
	format     export.Format
	unrecorded func() error
}

func (w *exportWriter) begin() error {
	info, err := w.call.Log.Info(w.ctx)
	if err == nil {
		err = w.unrecorded()
	}
	if err != nil {
		return err
	}
	w.unrecorded = nil
	w.call.Header().Set("Content-Type", exportTypes[w.format]+"; charset=utf-8")
	w.call.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s"`, w.call.Log.Name(), w.format))
	if info.Expired > 0 {
		w.call.Header().Set("Lethe-Expired", strconv.FormatInt(info.Expired, 10))
	}
	return nil
}

func (w *exportWriter) Write(content []byte) (int, error) {
	if err := w.call.Recheck(w.ctx); err != nil {
		return 0, err
	}
	if w.unrecorded != nil {
		if err := w.begin(); err != nil {
			return 0, err
		}
	}
	n, err := w.call.Write(content)
	if err == nil {
		err = w.call.Flush()
	}
	return n, err
}
