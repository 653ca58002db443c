package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/sqlstore"
)

func (a *app) grantsCommand() *cobra.Command {
	type result struct {
		SQL string `json:"sql"`
	}
	var application, maintenance string
	command := &cobra.Command{
		Use:   "grants",
		Short: "Print the SQL that gives two PostgreSQL roles the least they need",
		Long: `Print the grants for an application role, which can neither change nor delete an event,
and for a maintenance role, which can do only what a prune needs. Use the first in
--database and the second in --maintenance-database.

Run this as the tables' owner, and again after an upgrade. It makes or migrates the store.`,
		Example: `  lethe grants --database "$OWNER_URL" | psql "$OWNER_URL"`,
		Args:    noArguments,
	}
	command.Flags().StringVar(&application, "application-role", "lethe_app", "the `ROLE` of servers and commands")
	command.Flags().StringVar(&maintenance, "maintenance-role", "lethe_maintenance", "the `ROLE` of prunes")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if !sqlstore.IsPostgresURL(a.settings.Database) {
			return usagef("roles are for PostgreSQL: give --database a postgres:// URL")
		}
		return a.withStore(ctx, creates, func(store *lethe.Store) error {
			script, err := store.Grants(ctx, application, maintenance)
			if err != nil {
				return err
			}
			return a.show(result{script}, func(r result) error {
				_, err := io.WriteString(a.out, r.SQL)
				return err
			})
		})
	})
	return command
}
