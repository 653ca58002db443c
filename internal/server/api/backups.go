package api

import (
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

const (
	storeTag   = "Store"
	backupType = "application/octet-stream"
)

func backupContent() map[string]*huma.MediaType {
	return map[string]*huma.MediaType{backupType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
}

type recovering struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Says what would be given up, and changes nothing."`
}

type recoveryInput struct{ Body *recovering }

type recoveryList struct {
	Recoveries []lethe.Recovery `json:"recoveries"`
}

// RestoreInput is what a caller asks of a restore.
type RestoreInput struct {
	DryRun  bool `query:"dry_run" doc:"Checks the backup, says what it would undo, and changes nothing."`
	Replace bool `query:"replace" doc:"Allows a restore over a database that holds the store."`
}

// Restorer answers an uploaded backup.
type Restorer func(ctx context.Context, backup io.Reader, asked RestoreInput) (lethe.Restored, error)

// MountRestore adds the one operation of a server that has no store yet, and its reference.
func (a *API) MountRestore(g *gate.Gate, restore Restorer) error {
	a.begin(g)
	a.restores(restore)
	return a.publish(g)
}

func (a *API) backups() {
	a.serveRaw(operation{
		Route: storeRoute("POST /v1/backups", gate.Export), id: "backUp", tag: storeTag, response: backupContent(),
		summary: "Download a backup",
		description: "Streams what lethe backup writes, which only today's master key opens. It is recorded first. " +
			"If it fails part of the way the connection is cut, and a restore refuses the part.",
	}, func(ctx context.Context, call *gate.Call, _ *struct{}) error {
		_, err := a.Store.Backup(ctx, backupWriter{ctx, call}, lethe.BackupOptions{Record: true})
		return err
	})
	a.restores(a.checkBackup)
	recoveries := storeRoute("POST /v1/recoveries", gate.Check)
	recoveries.Authenticate = gate.EvenIfBehind(a.Store, a.Accounts)
	a.serve(operation{
		Route: recoveries, id: "recover", tag: storeTag, summary: "Bring a restored database in line with the archive",
		description: "Works while the logs refuse service, with a key that the restored database has and that has not been revoked since. " +
			"What it gives up cannot be taken back, so look at a dry run first. If it fails, send it again.",
	}, func(ctx context.Context, _ *gate.Call, in *recoveryInput) (recoveryList, error) {
		// A caller who stops waiting must not leave a log closed.
		done, err := a.Store.Recover(context.WithoutCancel(ctx), lethe.RecoverOptions{DryRun: cmp.Or(in.Body, &recovering{}).DryRun})
		return recoveryList{done}, err
	})
}

func (a *API) restores(restore Restorer) {
	a.serve(operation{
		Route: storeRoute("POST /v1/restores", gate.Check), id: "restore", tag: storeTag, request: backupContent(),
		summary: "Check or restore a backup",
		description: "Any server does a dry run. Only one that was started with --restore does more, " +
			"and in place of a key it takes the token that it has printed, until one restore is done.",
	}, func(ctx context.Context, call *gate.Call, in *RestoreInput) (lethe.Restored, error) {
		return restore(ctx, call.Upload(exchangeOf(ctx).request), *in)
	})
}

// checkBackup is all that a key can do. A restore undoes history, also what a hold keeps.
func (a *API) checkBackup(ctx context.Context, backup io.Reader, asked RestoreInput) (lethe.Restored, error) {
	if !asked.DryRun {
		return lethe.Restored{}, problem.New(http.StatusConflict, "not_restoring", "this server only checks a backup, with dry_run=true; to restore one, start a server with --restore")
	}
	checked, err := a.Store.CheckBackup(ctx, backup)
	if err != nil {
		return checked, err
	}
	return checked, RecordBackup(ctx, a.Store, "backup.checked", checked.Backup)
}

// RecordBackup appends to the store's own log what the caller did with a backup.
func RecordBackup(ctx context.Context, store *lethe.Store, name string, backup lethe.Backup) error {
	own, err := store.OwnLog(ctx)
	if err != nil {
		return err
	}
	return record(ctx, own, name, backup)
}

// backupWriter stops once the caller's key is no longer good.
type backupWriter struct {
	ctx  context.Context
	call *gate.Call
}

func (w backupWriter) Write(content []byte) (int, error) {
	if err := w.call.Recheck(w.ctx); err != nil {
		return 0, err
	}
	if !w.call.Answered() {
		w.call.Header().Set("Content-Type", backupType)
		w.call.Header().Set("Content-Disposition", `attachment; filename="lethe.backup"`)
	}
	return w.call.Write(content)
}
