package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// framed admits a visit that has a viewer token. The token is in the path, because browsers
// send no cookie to another site's frame.
func framed(handle handler) handler {
	return func(v *visit) (err error) {
		token := v.request.PathValue("token")
		viewer, ok := auth.ViewerTokens.Open(v.console.Store, token)
		if v.Viewer = &viewer; ok {
			v.call.Header().Set("Content-Security-Policy", policy+strings.Join(viewer.Origins, " "))
		}
		v.Log, v.Base = viewer.Log, strings.TrimSuffix(v.Root, "/console")+"/viewer/"+token
		v.findCaller = func(ctx context.Context) (gate.Caller, error) { return v.console.viewerOf(ctx, viewer) }
		if v.Caller, err = v.findCaller(v.context()); errors.Is(err, account.ErrBadKey) {
			return problem.New(http.StatusForbidden, "view_ended", "this view has ended; reload the page to go on")
		} else if err != nil {
			return err
		}
		return handle(v)
	}
}

func (c *Console) viewerOf(ctx context.Context, viewer auth.Viewer) (gate.Caller, error) {
	if !c.Store.Now().Before(viewer.ExpiresAt) {
		return gate.Caller{}, account.ErrBadKey
	}
	issuer, err := c.Authenticate(ctx, viewer.Key)
	if err != nil {
		return gate.Caller{}, err
	} else if !issuer.Role.Includes(account.Auditor) {
		return gate.Caller{}, account.ErrBadKey
	}
	actor, err := viewer.Actor(ctx, c.Store)
	if err != nil {
		return gate.Caller{}, err
	}
	caller := gate.Caller{Party: viewer.Party(), Actor: actor, Role: account.Reader, Log: viewer.Log}
	if viewer.Personal {
		caller.Role = account.Auditor
	}
	return caller, nil
}

// recordView comes before a viewer is shown events, also those with pseudonyms, whose
// reading the API does not record.
func (v *visit) recordView(page string, events int) error {
	if v.Viewer == nil {
		return nil
	}
	log, err := v.console.Store.Log(v.context(), v.Log)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(object{"page": page, "events": events}) // its types cannot fail
	return log.RecordActivity(lethe.WithCaller(v.context(), *v.Caller.Actor), lethe.Activity{Name: "viewer.viewed", Targets: []lethe.Party{v.Caller.Party}, Data: data})
}
