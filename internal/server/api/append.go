package api

import (
	"context"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

type appendInput struct {
	InLog
	Repeatable
	Format string `query:"format" doc:"Reads the records of another system's log, by the names that lethe import takes. The default is native, or cloudevents for a request that says it is one."`
	// Kubernetes adds this to its webhook's URL.
	Timeout string `query:"timeout" hidden:"true"`
}

func (a *API) appending() {
	event := a.schemaOf[Event]()
	request := textOf("application/x-ndjson")
	request["application/json"] = &huma.MediaType{Schema: &huma.Schema{OneOf: []*huma.Schema{event, {Type: huma.TypeArray, Items: event}}}}
	a.serve(operation{
		Route: route("POST /events", account.Writer, gate.Append), id: "appendEvents", tag: "Events", request: request,
		summary: "Append events",
		description: "Takes one event, an array or NDJSON, also gzipped, and stores all or none. The answer comes once they are durable. " +
			"The limits are 1 MiB an event, and 10,000 events or 32 MiB a request.",
	}, appendEvents)
}

func appendEvents(ctx context.Context, call *gate.Call, in *appendInput) (lethe.Appended, error) {
	request := exchangeOf(ctx).request
	body, unpacked, err := call.PackedBody(request, lethe.MaxBatchBytes)
	if err != nil {
		return lethe.Appended{}, err
	}
	defer unpacked()
	format, body, err := recordsOf(request.Header, in.Format, body)
	if err != nil {
		return lethe.Appended{}, err
	}
	// Compressed text, CSV, and events that name many people take more than their bytes.
	counted := max(request.ContentLength, 0)
	drafts, err := importer.Decode(ctx, body, format, func(weight int) error {
		more := int64(weight) - counted
		counted = max(-more, 0)
		return call.Reserve(more)
	})
	if err != nil {
		return lethe.Appended{}, err
	}
	if len(drafts) == 0 && request.ContentLength == 0 {
		return lethe.Appended{}, problem.Invalid("the body is empty: send an event, an array of events, or NDJSON")
	}
	unpacked()
	appended, _, err := gate.Once(ctx, call.Log, in.IdempotencyKey, func(w io.Writer) {
		for _, draft := range drafts {
			_, _ = io.WriteString(w, draft.JSON())
		}
	}, func(ctx context.Context) (lethe.Appended, error) { return call.Log.AppendDrafts(ctx, drafts...) })
	return appended, err
}
