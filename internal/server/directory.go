package server

import (
	"context"

	"github.com/lethe/lethe/internal/server/gate"
)

func (s *Server) mountDirectory() {}

func (s *Server) withSignIns(accounts gate.Authenticator) gate.Authenticator { return accounts }

func (s *Server) sweepDirectory(sweeps) error { return nil }

func (s *Server) workOnDirectory(context.Context) error { return nil }
