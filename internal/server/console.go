package server

import (
	"net/http"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/console"
	"github.com/lethe/lethe/internal/server/gate"
)

// mountConsole returns what ends a sign-in at a provider that the console has started.
func (s *Server) mountConsole(accounts *account.Accounts, keys gate.Authenticator) auth.Landing {
	pages := &console.Console{Store: s.store, Accounts: accounts, Authenticate: keys, Origin: s.origin, Logger: s.logger}
	pages.Mount(s.Gate)
	return pages.Land
}

func toConsole(call *gate.Call, _ *http.Request) error {
	call.Header().Set("Location", "console/") // relative, for a proxy that adds a path
	call.WriteHeader(http.StatusFound)
	return nil
}
