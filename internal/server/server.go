// Package server is lethe serve: the routes behind their gate, the listener, and the
// background work.
package server

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/server/api"
	"github.com/lethe/lethe/internal/server/console"
	"github.com/lethe/lethe/internal/server/egress"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// The bounds of [Options.Interval].
const (
	defaultInterval = time.Hour
	MinInterval     = time.Minute
)

// featureConnections are what accounts and the like may have, beside the engine's own.
const featureConnections = 8

// Options adjust a server. The zero value is the default.
type Options struct {
	Limits   gate.Limits
	Accounts account.Options
	// Interval is the time between rounds of background work, unless NoBackground is set.
	Interval     time.Duration
	NoBackground bool
	Logger       *slog.Logger
	Version      string
	// PublicURL is where browsers and providers reach the server, if requests do not show that.
	PublicURL string
	// Egress is what the server may dial for a tenant, beside public addresses.
	Egress egress.Policy
	// Rotation names the one master key that a caller may rotate to, if there is one.
	Rotation lethe.RotateOptions
}

// Server serves one store. It is an [http.Handler].
type Server struct {
	*gate.Gate
	store   *lethe.Store
	options Options
	logger  *slog.Logger
	metrics *metrics
	sweeps  sweeps

	forwarder *forward.Forwarder
}

// New makes a server's routes. It starts nothing.
func New(store *lethe.Store, options Options) (*Server, error) {
	options.Interval = cmp.Or(options.Interval, defaultInterval)
	s := &Server{store: store, options: options, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), metrics: newMetrics()}
	store.DB().SetMaxOpenConns(featureConnections)
	store.DB().SetMaxIdleConns(featureConnections)
	accounts, err := account.New(store, options.Accounts)
	if err != nil {
		return nil, err
	}
	if s.sweeps, err = s.newSweeps(); err != nil {
		return nil, err
	}
	if err := s.setUpForwarding(); err != nil {
		return nil, err
	}
	keys := s.withSignIns(gate.ByAccount(accounts))
	s.Gate = gate.New(store, console.Authenticator(keys), options.Limits, s.logger, s.metrics.observe)
	for path, handler := range map[string]gate.Handler{"/healthz": healthy, "/readyz": s.ready, "/metrics": s.metrics.handler(store), "/{$}": toConsole} {
		s.Handle(gate.Route{Method: http.MethodGet, Path: path, Public: true}, handler)
	}
	s.mountDirectory(s.mountConsole(accounts, keys))
	return s, (&api.API{Store: store, Accounts: accounts, Forwarder: s.forwarder, Rotation: options.Rotation, Origin: s.origin, Version: cmp.Or(options.Version, "(devel)")}).Mount(s.Gate)
}

func healthy(call *gate.Call, _ *http.Request) error {
	_, err := io.WriteString(call, "ok\n")
	return err
}

func (s *Server) ready(call *gate.Call, r *http.Request) error {
	if s.Draining() {
		return problem.New(http.StatusServiceUnavailable, "stopping", "the server is stopping").After(time.Second)
	}
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	if err := s.store.DB().PingContext(ctx); err != nil {
		return err
	}
	return healthy(call, r)
}
