package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server"
)

// nextRotation tries the key at the start, so that a mistake in it does not wait for the day of the rotation.
func nextRotation(ctx context.Context, location string) (rotation lethe.RotateOptions, err error) {
	if location == "" {
		return rotation, nil
	}
	if rotation, err = rotationTo(location); err != nil {
		return rotation, err
	}
	if _, err := rotation.To.Open(ctx, false); err != nil {
		return rotation, fmt.Errorf("--next-master-key takes a key that exists, such as a file from `openssl rand -base64 32`: %w", err)
	}
	return rotation, nil
}

// withEitherKey lets a server start with the same settings before and after its rotation.
func (a *app) withEitherKey(ctx context.Context, options server.Options, work func(*lethe.Store) error) error {
	opened := false
	noting := func(store *lethe.Store) error {
		opened = true
		return work(store)
	}
	first := a.withStore(ctx, creates, noting)
	if opened || options.Rotation.To == nil || !errors.Is(first, lethe.ErrWrongMasterKey) {
		return first
	}
	a.settings.MasterKey = options.Rotation.Location
	second := a.withStore(ctx, changes, func(store *lethe.Store) error {
		options.Logger.Warn("the store has been rotated to the next master key; give that one as --master-key from now on")
		return noting(store)
	})
	if !opened && errors.Is(second, lethe.ErrWrongMasterKey) {
		return first
	}
	return second
}

// serveRestore prints the token as its result, and so keeps it out of the server's log.
func (a *app) serveRestore(ctx context.Context, options server.Options, listener net.Listener, certificate *server.Certificate) error {
	type invitation struct {
		Token string `json:"token"`
	}
	store, err := a.storeOptions()
	if err != nil {
		return err
	}
	if _, err := store.MasterKey.Open(ctx, false); err != nil {
		return fmt.Errorf("a restore needs the master key that the backup was made with: %w", err)
	}
	s, err := server.NewRestoring(store, options)
	if err != nil {
		return err
	}
	err = a.show(invitation{s.Token}, func(i invitation) error {
		a.out.line(i.Token)
		return nil
	})
	if err = errors.Join(err, a.out.Flush()); err != nil {
		return err
	}
	url := urlOf(listener.Addr().(*net.TCPAddr), certificate != nil, options.Logger)
	options.Logger.Info("listening for one restore, with the token on standard output as the key", "url", url, "route", "POST /v1/restores", "caller", s.ID)
	restored, err := s.Serve(ctx, listener, certificate)
	switch {
	case err != nil:
		return err
	case !restored.Done:
		return errors.New("nothing was restored")
	}
	options.Logger.Info("restored; start the server again without --restore", "logs", restored.Logs, "events", restored.Events)
	return nil
}
