package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/scim"
	"github.com/lethe/lethe/sweep"
)

func (s *Server) mountDirectory(land auth.Landing) {
	scim.Mount(s.Gate, s.origin)
	auth.New(s.store, s.options.Egress, s.origin).Mount(s.Gate, land)
}

// origin is the URL at which a request's sender reaches the server. A forged Host misleads
// only them: a provider sends a browser back to a URL that is registered with it, or nowhere.
func (s *Server) origin(r *http.Request) string {
	switch {
	case s.options.PublicURL != "":
		return strings.TrimSuffix(s.options.PublicURL, "/")
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (s *Server) withSignIns(accounts gate.Authenticator) gate.Authenticator {
	return auth.Authenticator(s.store, accounts)
}

func (s *Server) sweepDirectory(all sweeps) error {
	return all.rule("lethe_sign_ins", []string{"expires_at"}, sweep.Day)
}

func (s *Server) workOnDirectory(ctx context.Context) error {
	// What is left is the next round's, and the sweeps still get their turn.
	ctx, cancel := context.WithTimeout(ctx, s.options.Interval)
	defer cancel()
	deleted, err := directory.Upkeep(ctx, s.store)
	if deleted > 0 {
		s.logger.Info("deleted disabled users", "users", deleted)
	}
	return err
}
