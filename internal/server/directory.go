package server

import (
	"context"

	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/sweep"
)

func (s *Server) mountDirectory() {}

func (s *Server) withSignIns(accounts gate.Authenticator) gate.Authenticator { return accounts }

func (s *Server) sweepDirectory(all sweeps) error {
	return all.rule("lethe_sign_ins", []string{"expires_at"}, sweep.Day)
}

func (s *Server) workOnDirectory(context.Context) error { return nil }
