package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) projectionCommand() *cobra.Command {
	return parent("projection", "List or drop the store's projections", a.projectionListCommand(), a.projectionDropCommand())
}

// projection is one that the store declares.
type projection struct {
	Name string `json:"name"`
	// HasCode says whether this program can apply it.
	HasCode bool              `json:"has_code"`
	Tables  []projectionTable `json:"tables"`
}

type projectionTable struct {
	Name     string   `json:"name"`
	Columns  []string `json:"columns"`
	Personal []string `json:"personal"`
}

// projections lists the applications' by name, and not Lethe's own.
func (a *app) projections(ctx context.Context, store *lethe.Store) ([]projection, error) {
	tables, err := store.Tables(ctx)
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(table lethe.Table) bool { return table.Projection == "" || strings.HasPrefix(table.Name, "lethe_") })
	slices.SortStableFunc(tables, func(a, b lethe.Table) int { return cmp.Compare(a.Projection, b.Projection) })
	all := []projection{}
	for i, table := range tables {
		if i == 0 || table.Projection != tables[i-1].Projection {
			hasCode := slices.ContainsFunc(a.program.Store.Projections, func(p lethe.Projection) bool { return p.Name == table.Projection })
			all = append(all, projection{Name: table.Projection, HasCode: hasCode})
		}
		personal := []string{}
		for _, declared := range table.Personal {
			personal = append(personal, declared.Columns...)
		}
		last := &all[len(all)-1]
		last.Tables = append(last.Tables, projectionTable{table.Name, table.Columns, personal})
	}
	return all, nil
}

func (a *app) projectionListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the projections, with their tables and personal columns",
		Args:  noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.withStore(ctx, reads, func(store *lethe.Store) error {
				all, err := a.projections(ctx, store)
				if err != nil {
					return err
				}
				return a.show(all, a.describeProjections)
			})
		}),
	}
}

func (a *app) describeProjections(all []projection) error {
	if len(all) == 0 {
		a.notef("The store has no projections.")
	}
	rows := a.out.table(
		display.Column{Title: "PROJECTION"},
		display.Column{Title: "CODE"},
		display.Column{Title: "TABLE"},
		display.Column{Title: "PERSONAL COLUMNS"},
	)
	for _, projection := range all {
		code := "elsewhere"
		if projection.HasCode {
			code = "here"
		}
		for _, table := range projection.Tables {
			if err := rows.Add(projection.Name, code, table.Name, cmp.Or(strings.Join(table.Personal, ", "), emptyCell)); err != nil {
				return err
			}
		}
	}
	return rows.Flush()
}

func (a *app) projectionDropCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "drop NAME",
		Short: "Drop a projection that no application has any more",
		Long: `Drop a projection's tables and its declaration, for every log. No event is touched,
and an application that still has the projection makes it again when it next starts.

It shows the tables and asks. Without a terminal it needs --yes.`,
		Example: "  lethe projection drop old-members",
		Args:    arguments(1, 1, "one projection's name"),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if err := a.canAsk("dropping a projection", "`lethe projection list`"); err != nil {
				return err
			}
			return a.withStore(ctx, changes, func(store *lethe.Store) error { return a.dropProjection(ctx, store, args[0]) })
		}),
	}
}

func (a *app) dropProjection(ctx context.Context, store *lethe.Store, name string) error {
	all, err := a.projections(ctx, store)
	if err != nil {
		return err
	}
	found := slices.IndexFunc(all, func(p projection) bool { return p.Name == name })
	if found < 0 {
		return fmt.Errorf(a.program.spell("the store has no projection %q: `lethe projection list` shows those it has"), name)
	}
	var names []string
	for _, table := range all[found].Tables {
		names = append(names, table.Name)
	}
	what := fmt.Sprintf("projection %s and its %s (%s)", name, display.Count(len(names), "table"), strings.Join(names, ", "))
	if !a.yes {
		if err := a.confirm(ctx, "Drop "+what+", for every log?", "nothing was dropped"); err != nil {
			return err
		}
	}
	if err := store.DropProjection(ctx, name); err != nil {
		return err
	}
	return a.show(all[found], func(projection) error {
		a.out.linef("Dropped %s.", what)
		return nil
	})
}
