package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/server/gate"
)

// These are the library's types, under the names that the document gives them.
type (
	newDestination    forward.Spec
	destinationChange forward.Change
)

type savedDestination struct {
	forward.Destination
	Secret string `json:"secret,omitempty" doc:"A webhook's key, if this request made one. Shown this once: the repeat of a request with an Idempotency-Key lacks it."`
}

type destinationList struct {
	Destinations []forward.Destination `json:"destinations"`
}

// OfDestination is part of the input of every operation on one destination.
type OfDestination struct {
	InLog
	Name string `path:"name" doc:"The destination's name."`
}

type changingDestination struct {
	OfDestination
	Repeatable
	Body destinationChange
}

type actingOnDestination struct {
	OfDestination
	Repeatable
}

func (a *API) destinations() {
	const tag = "Forwarding"
	a.serve(operation{
		Route: route("POST /destinations", account.Admin, gate.Change), id: "createDestination", tag: tag, status: http.StatusCreated,
		summary: "Forward the log to a webhook, Splunk or syslog",
		description: "The secret is a webhook's whsec_ key, which is made if it is left out; Splunk's token; or a syslog client's certificate and key in PEM. " +
			"People go out as pseudonyms unless personal is set. Sending starts now, or after the event that after names: 0 sends the whole history.",
	}, func(ctx context.Context, call *gate.Call, in *writing[newDestination]) (saved savedDestination, err error) {
		saved.Destination, err = once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (d forward.Destination, err error) {
			d, saved.Secret, err = a.Forwarder.Create(ctx, call.Log, forward.Spec(in.Body))
			return d, err
		})
		return saved, err
	})
	a.serve(operation{
		Route: route("GET /destinations", account.Admin, gate.Search), id: "listDestinations", tag: tag,
		summary: "List the destinations, with each one's lag and last failure",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (destinationList, error) {
		destinations, err := a.Forwarder.List(ctx, call.Log)
		return destinationList{destinations}, err
	})
	a.serve(operation{
		Route: route("GET /destinations/{name}", account.Admin, gate.Search), id: "getDestination", tag: tag, summary: "Show a destination",
	}, func(ctx context.Context, call *gate.Call, in *OfDestination) (forward.Destination, error) {
		return a.Forwarder.Get(ctx, call.Log, in.Name)
	})
	a.serve(operation{
		Route: route("PATCH /destinations/{name}", account.Admin, gate.Change), id: "changeDestination", tag: tag,
		summary: "Change, pause or resume a destination",
		description: "A field that is left out stays. An empty secret makes a new key for a webhook, whose old key signs too for a day. " +
			"after moves the cursor, to send events again or to pass over them.",
	}, func(ctx context.Context, call *gate.Call, in *changingDestination) (saved savedDestination, err error) {
		saved.Destination, err = once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (d forward.Destination, err error) {
			d, saved.Secret, err = a.Forwarder.Change(ctx, call.Log, in.Name, forward.Change(in.Body))
			return d, err
		})
		return saved, err
	})
	a.register(operation{
		Route: route("DELETE /destinations/{name}", account.Admin, gate.Change), id: "deleteDestination", tag: tag, status: http.StatusNoContent,
		summary: "Delete a destination", description: "Its secret is destroyed. What it was sent stays with it.",
	}, func(ctx context.Context, call *gate.Call, in *actingOnDestination) (*struct{}, error) {
		_, err := once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (forward.Destination, error) {
			return a.Forwarder.Delete(ctx, call.Log, in.Name)
		})
		return nil, err
	})
	a.serve(operation{
		// In a lane with places, tests of a dead receiver would keep erasures waiting.
		Route: route("POST /destinations/{name}/test", account.Admin, gate.Quick), id: "testDestination", tag: tag,
		summary: "Send a test event", description: "The answer is 200 whether or not the receiver took it: see ok.",
	}, func(ctx context.Context, call *gate.Call, in *actingOnDestination) (forward.TestResult, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (forward.TestResult, error) {
			return a.Forwarder.Test(ctx, call.Log, in.Name)
		})
	})
}
