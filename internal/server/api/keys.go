package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
	"github.com/lethe/lethe/masterkey"
)

type newSigningKey struct {
	PublicKey string `json:"public_key"`
}

// rotationInput has an empty body, so that one which names a key is refused and not ignored.
type rotationInput struct {
	Repeatable
	Body *noFields
}

type noFields struct{}

func (a *API) keys() {
	a.serve(operation{
		Route: route("POST /signing-key", account.Admin, gate.Check), id: "changeSigningKey", tag: "Proof",
		summary:     "Go on with a new signing key",
		description: "Both keys sign the event, and the old one is destroyed. Earlier public keys still verify the whole log. Make a new backup afterwards.",
	}, func(ctx context.Context, call *gate.Call, in *Bodiless) (newSigningKey, error) {
		publicKey, err := once(ctx, call.Log, in.Repeatable, in, call.Log.ChangeSigningKey)
		return newSigningKey{publicKey}, err
	})
	a.serve(operation{
		Route: storeRoute("POST /v1/rotations", gate.Check), id: "rotateMasterKey", tag: storeTag,
		summary: "Rotate to the server's next master key",
		description: "Rewraps every key under the one that the server was given as --next-master-key, while the store serves. If it fails, send it again. " +
			"Afterwards make a new backup, and only then destroy the old key. If from and to are equal, there was nothing to do.",
	}, a.rotate)
}

func (a *API) rotate(ctx context.Context, _ *gate.Call, in *rotationInput) (lethe.Rotated, error) {
	if a.Rotation.To == nil {
		return lethe.Rotated{}, problem.New(http.StatusConflict, "no_next_key", "this server has no key to rotate to; start it with --next-master-key")
	}
	own, err := a.Store.OwnLog(ctx)
	if err != nil {
		return lethe.Rotated{}, err
	}
	// A caller who stops waiting must not leave a store that needs both keys.
	return once(context.WithoutCancel(ctx), own, in.Repeatable, in, func(ctx context.Context) (lethe.Rotated, error) {
		return a.Store.RotateMasterKey(ctx, lethe.RotateOptions{To: existing{a.Rotation.To}, Location: a.Rotation.Location})
	})
}

// existing never makes a key. Nobody would have a copy of one that a server made on its own disk.
type existing struct{ source masterkey.Source }

func (e existing) Open(ctx context.Context, _ bool) (masterkey.Key, error) {
	return e.source.Open(ctx, false)
}
