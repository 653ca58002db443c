package api

import (
	"context"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
)

type newSigningKey struct {
	PublicKey string `json:"public_key"`
}

// Backups, recovery and the master key are of the whole store, and stay with the command.
// Before a recovery, the accounts are also those of the backup.
func (a *API) restore() {
	serve(a, operation{
		Route: route("POST /signing-key", account.Admin, gate.Check), id: "changeSigningKey", tag: "Proof",
		summary:     "Go on with a new signing key",
		description: "Both keys sign the event, and the old one is destroyed. Earlier public keys still verify the whole log. Make a new backup afterwards.",
	}, func(ctx context.Context, call *gate.Call, in *Bodiless) (newSigningKey, error) {
		publicKey, err := once(ctx, call.Log, in.Repeatable, in, call.Log.ChangeSigningKey)
		return newSigningKey{publicKey}, err
	})
}
