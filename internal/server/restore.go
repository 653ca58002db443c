package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/api"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// Restoring is a server for one restore. It opens no store beforehand, because the database
// may be empty or damaged, and so it has a token in place of accounts.
type Restoring struct {
	*gate.Gate
	// Token is good until a backup is in place, and ID is how events name its bearer.
	Token, ID string

	store  lethe.Options
	logger *slog.Logger
	// turn is held for the whole of an upload, and guards restored and failure.
	turn     sync.Mutex
	restored lethe.Restored
	failure  error
	spent    atomic.Bool
	stop     context.CancelFunc
}

// NewRestoring makes the routes. It starts nothing.
func NewRestoring(store lethe.Options, options Options) (*Restoring, error) {
	r := &Restoring{Token: "lethe_restore_" + rand.Text(), ID: ulid.Make().String(), store: store, stop: func() {}}
	r.logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r.Gate = gate.New(nil, r.authenticate, options.Limits, r.logger, func(*gate.Route, int, time.Duration) {})
	r.Handle(gate.Route{Method: http.MethodGet, Path: "/healthz", Public: true}, healthy)
	return r, (&api.API{Version: cmp.Or(options.Version, "(devel)")}).MountRestore(r.Gate, r.restore)
}

// Serve answers until ctx ends or a backup is in place, and returns what [lethe.Restore] did.
func (r *Restoring) Serve(ctx context.Context, listener net.Listener, certificate *Certificate) (lethe.Restored, error) {
	ctx, r.stop = context.WithCancel(ctx)
	defer r.stop()
	err := answer(ctx, r.Gate, r.logger, listener, certificate)
	r.turn.Lock()
	defer r.turn.Unlock()
	return r.restored, errors.Join(r.failure, err)
}

func (r *Restoring) authenticate(_ context.Context, key string) (gate.Caller, error) {
	if subtle.ConstantTimeCompare([]byte(key), []byte(r.Token)) != 1 || r.spent.Load() {
		return gate.Caller{}, account.ErrBadKey
	}
	return gate.Caller{Party: lethe.Party{Type: "restore_token", ID: r.ID}, Role: account.Admin, AllLogs: true}, nil
}

func (r *Restoring) restore(ctx context.Context, upload io.Reader, asked api.RestoreInput) (lethe.Restored, error) {
	if !r.turn.TryLock() {
		return lethe.Restored{}, problem.Overloaded()
	}
	defer r.turn.Unlock()
	if r.spent.Load() {
		return lethe.Restored{}, account.ErrBadKey
	}
	// A backup is read more than once. It is encrypted, so the copy gives nothing away.
	file, err := os.CreateTemp("", "lethe-restore-")
	if err != nil {
		return lethe.Restored{}, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	planned, err := lethe.Restore(ctx, r.store, readOnce{io.TeeReader(upload, file)}, lethe.RestoreOptions{DryRun: true})
	switch {
	case err != nil || asked.DryRun:
		return planned, err
	case planned.Replaces && !asked.Replace:
		return planned, problem.New(http.StatusConflict, "not_empty", "the database holds this store; see with dry_run=true what the backup would undo, and allow it with replace=true")
	}
	// A caller who stops waiting must not leave the logs closed.
	ctx = context.WithoutCancel(ctx)
	restored, err := lethe.Restore(ctx, r.store, file, lethe.RestoreOptions{})
	if !restored.Done {
		return restored, err
	}
	r.spent.Store(true)
	defer r.stop()
	if r.restored, r.failure = restored, cmp.Or(err, r.record(ctx, restored.Backup)); r.failure != nil {
		return restored, problem.New(http.StatusInternalServerError, "unfinished", "the backup is in place, but a step after that failed; the server's output has the cause and the way on")
	}
	return restored, nil
}

func (r *Restoring) record(ctx context.Context, backup lethe.Backup) error {
	store, err := lethe.Open(ctx, r.store)
	if err == nil {
		err = errors.Join(api.RecordBackup(ctx, store, "backup.restored", backup), store.Close())
	}
	if err != nil {
		return fmt.Errorf("the store is restored, but recording that failed: %w", err)
	}
	return nil
}

// readOnce is an upload for a dry run, which seeks only to the start and before it reads.
// Checked as it comes, what is no backup does not fill the disk.
type readOnce struct{ io.Reader }

func (readOnce) Seek(int64, int) (int64, error) { return 0, nil }
