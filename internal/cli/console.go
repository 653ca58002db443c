package cli

import (
	"cmp"
	"context"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/console"
)

func (a *app) consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "link",
		Short: "Print a link that signs one browser in as an admin",
		Long: `Print a link that signs one browser in to the console, as an admin of all logs. It
works once, within 15 minutes. Give it the store settings of the server.`,
		Example: `  lethe console link
  lethe console link --public-url https://lethe.example.org`,
		Args: noArguments,
	}
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if _, _, err := a.reach(); err != nil {
			return err
		}
		return a.withStore(ctx, reads, func(store *lethe.Store) error {
			return a.printLink(store, a.settings.Listen, "")
		})
	})
	return parent("console", "Sign in to the web console", command)
}

// printLink writes to standard output, because the server's log holds no secret.
func (a *app) printLink(store *lethe.Store, address, lead string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return usagef("listen takes HOST:PORT, such as 127.0.0.1:7410")
	} else if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	origin := "http://" + net.JoinHostPort(host, port)
	if a.settings.TLSCert != "" {
		origin = "https://" + net.JoinHostPort(host, port)
	}
	link, err := console.NewLink(store, cmp.Or(strings.TrimSuffix(a.settings.PublicURL, "/"), origin))
	if err != nil {
		return err
	}
	return a.show(map[string]string{"url": link}, func(map[string]string) error {
		if lead != "" {
			a.out.line(lead)
		}
		a.out.line(link)
		return nil
	})
}

// mostNewLogs is how many logs a store can have and still be taken for a new one.
const mostNewLogs = 16

// offerLink prints a link only while the store has never had an account, since what a
// server prints may be kept where others read it.
func (a *app) offerLink(ctx context.Context, store *lethe.Store, address string) error {
	logs, err := store.Logs(ctx)
	if err != nil || len(logs) > mostNewLogs {
		return err
	}
	for _, info := range logs {
		log, err := store.Log(ctx, info.Name)
		if err != nil {
			return err
		}
		for _, err := range log.Search(ctx, lethe.Query{Text: "action:lethe.account.created", Limit: 1, OldestFirst: true}) {
			return err
		}
	}
	return cmp.Or(a.printLink(store, address, "Open the console with this link. It works once, within 15 minutes:"), a.out.Flush())
}
