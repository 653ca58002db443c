package api

import (
	"context"
	"errors"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

type verification struct {
	PublicKey  string   `json:"public_key,omitempty" doc:"The key that the log must be signed with."`
	Checkpoint string   `json:"checkpoint,omitempty" doc:"A checkpoint kept from earlier, which the log must extend."`
	Witnesses  []string `json:"witnesses,omitempty" maxItems:"100" doc:"The keys of witnesses that must have cosigned the newest checkpoint."`
}

func (a *API) proofs() {
	a.serveRaw(operation{
		Route: route("GET /checkpoint", account.Auditor, gate.Search), id: "getCheckpoint", tag: "Proof", response: textOf("text/plain"),
		summary: "Sign the log's size and root hash", description: "A C2SP signed note, which also goes to the archive. Keep it somewhere else.",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) error {
		signed, err := call.Log.Checkpoint(ctx)
		if err != nil {
			return err
		}
		return writeText(call, string(signed))
	})
	a.serveRaw(operation{
		Route: route("GET /public-key", account.Auditor, gate.Quick), id: "getPublicKey", tag: "Proof", response: textOf("text/plain"),
		summary: "Get the key that verifies the log's signatures",
	}, func(_ context.Context, call *gate.Call, _ *InLog) error {
		return writeText(call, call.Log.PublicKey()+"\n")
	})
	a.serve(operation{
		Route: route("GET /proofs/inclusion/{seq}", account.Auditor, gate.Search), id: "proveInclusion", tag: "Proof",
		summary: "Prove that an event is in the log", description: "The record with its personal values sealed, its RFC 6962 audit path, and a checkpoint.",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Seq int64 `path:"seq" minimum:"1"`
	}) (lethe.InclusionProof, error) {
		return withinLog(call.Log.ProveInclusion(ctx, in.Seq))
	})
	a.serve(operation{
		Route: route("GET /proofs/consistency/{size}", account.Auditor, gate.Search), id: "proveConsistency", tag: "Proof",
		summary: "Prove that the log extends what it was at an earlier size",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Size int64 `path:"size" minimum:"0"`
	}) (lethe.ConsistencyProof, error) {
		return withinLog(call.Log.ProveConsistency(ctx, in.Size))
	})
	a.serve(operation{
		Route: route("POST /verify", account.Auditor, gate.Check), id: "verify", tag: "Proof",
		summary: "Check the whole history", description: "It changes nothing. Faults are in the report, which is 200 all the same.",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Body *verification
	}) (lethe.Report, error) {
		var options lethe.VerifyOptions
		if in.Body != nil {
			if options.PublicKey, options.Witnesses = in.Body.PublicKey, in.Body.Witnesses; in.Body.Checkpoint != "" {
				options.Checkpoint = []byte(in.Body.Checkpoint)
			}
		}
		return call.Log.Verify(ctx, options)
	})
}

// withinLog makes a place past the log's end a 404.
func withinLog[Proof any](proof Proof, err error) (Proof, error) {
	if errors.Is(err, lethe.ErrInvalid) {
		err = problem.NotFound()
	}
	return proof, err
}
