package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

type newViewerToken struct {
	Origins      []string        `json:"origins" minItems:"1" maxItems:"8" doc:"The pages that may frame the viewer, such as https://app.example.org."`
	Filter       string          `json:"filter,omitempty" maxLength:"1024" doc:"A query that every event shown must match."`
	Viewer       *viewerIdentity `json:"viewer,omitempty" doc:"The actor of the events that record the views. It needs an id or an email."`
	ShowPersonal bool            `json:"show_personal,omitempty" doc:"Without it, each personal value reads [sealed]."`
	Seconds      int             `json:"seconds,omitempty" default:"900" minimum:"1" maximum:"3600" doc:"How long the token lasts."`
}

// viewerIdentity is the person who looks at the viewer.
type viewerIdentity struct {
	ID    string `json:"id,omitempty" maxLength:"256"`
	Name  string `json:"name,omitempty" maxLength:"256"`
	Email string `json:"email,omitempty" maxLength:"256" doc:"Ties the views to the person's other events, for a search and an erasure."`
}

type viewerToken struct {
	ID        string    `json:"id"`
	URL       string    `json:"url" doc:"The iframe's src. It holds the token, so keep it from anyone else."`
	ExpiresAt time.Time `json:"expires_at"`
}

// frameOrigin is what a content security policy takes for one origin, and for no more.
var frameOrigin = regexp.MustCompile(`^https?://[A-Za-z0-9][A-Za-z0-9.-]{0,252}(:[0-9]{1,5})?$`)

func (a *API) viewers() {
	a.serve(operation{
		Route: route("POST /viewer-tokens", account.Auditor, gate.Change), id: "createViewerToken", tag: "Events", status: http.StatusCreated,
		summary:     "Get the URL of a read-only viewer, for an iframe",
		description: "The token opens the viewer and nothing else, and ends early if this key does or its viewer is erased. It is recorded, as is each view.",
	}, a.createViewerToken)
}

func (a *API) createViewerToken(ctx context.Context, call *gate.Call, in *struct {
	InLog
	Body newViewerToken
}) (viewerToken, error) {
	request, now := exchangeOf(ctx).request, a.Store.Now().UTC()
	viewer := auth.Viewer{
		ID: ulid.MustNewDefault(now).String(), Log: call.Log.Name(), Filter: in.Body.Filter, Personal: in.Body.ShowPersonal,
		Key: call.Key(), ExpiresAt: now.Add(time.Duration(in.Body.Seconds) * time.Second).Truncate(time.Second),
	}
	for _, origin := range in.Body.Origins {
		if origin = strings.TrimSuffix(origin, "/"); !frameOrigin.MatchString(origin) {
			return viewerToken{}, problem.Invalid("body.origins: an origin is a scheme and a host, such as https://app.example.org, with no path or wildcard")
		}
		viewer.Origins = append(viewer.Origins, origin)
	}
	if who := in.Body.Viewer; who != nil && strings.TrimSpace(who.ID+who.Email) == "" {
		return viewerToken{}, problem.Invalid("body.viewer: give an id or an email, or no erasure could find them")
	}
	summary, err := summarizeFilter(ctx, call.Log, viewer)
	if err != nil {
		return viewerToken{}, err
	}
	if viewer.Issued, err = recordIssue(ctx, call.Log, viewer, in.Body.Viewer, summary); err != nil {
		return viewerToken{}, err
	}
	token, err := auth.ViewerTokens.Seal(a.Store, viewer)
	return viewerToken{viewer.ID, a.Origin(request) + "/viewer/" + token + "/events", viewer.ExpiresAt}, err
}

// recordIssue returns its event's number.
func recordIssue(ctx context.Context, log *lethe.Log, viewer auth.Viewer, who *viewerIdentity, filter lethe.QuerySummary) (seq int64, err error) {
	issued := lethe.Activity{Name: "viewer.issued", Targets: []lethe.Party{viewer.Party()}}
	if who != nil {
		issued.Targets = append(issued.Targets, lethe.Party{Type: "user", ID: who.ID, Name: who.Name, Email: who.Email})
	}
	if issued.Data, err = marshalIssue(viewer, filter); err == nil {
		err = log.RecordActivity(ctx, issued)
	}
	if err != nil {
		return 0, err
	}
	for event, err := range log.Search(ctx, lethe.Query{Text: viewer.IssueQuery(), Limit: 1}) {
		return event.Seq, err
	}
	return 0, errors.New("the event that records a viewer token is not found")
}

func marshalIssue(viewer auth.Viewer, filter lethe.QuerySummary) ([]byte, error) {
	return json.Marshal(struct {
		Filter    lethe.QuerySummary `json:"filter"`
		Personal  bool               `json:"show_personal"`
		ExpiresAt time.Time          `json:"expires_at"`
	}{filter, viewer.Personal, viewer.ExpiresAt})
}

// summarizeFilter refuses a filter that would mean something else to the viewer. With
// pseudonyms, -actor:u_17 would leave nobody out.
func summarizeFilter(ctx context.Context, log *lethe.Log, viewer auth.Viewer) (lethe.QuerySummary, error) {
	meant, err := log.SummarizeQuery(ctx, lethe.Query{Text: viewer.Filter})
	if err != nil || viewer.Personal {
		return meant, err
	}
	read, err := log.SummarizeQuery(ctx, lethe.Query{Text: viewer.Filter, Pseudonyms: true})
	if errors.Is(err, lethe.ErrNeedsUnsealing) || err == nil && slices.ContainsFunc(meant.Subjects, func(id string) bool { return !slices.Contains(read.Subjects, id) }) {
		err = problem.Invalid("body.filter: it tests a personal value; set show_personal, or name people by their subject ids")
	}
	return meant, err
}
