package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/sqlstore"
)

const restoreDeclarations = "restore the table lethe_projections from a backup"

// checkDeclarations needs no projection's code. Without a sound declaration, an erasure
// would pass over the projection's rows.
func (c *checkup) checkDeclarations(ctx context.Context) error {
	declarations, err := c.q.Declarations(ctx)
	if err != nil {
		return err
	}
	rows, err := c.q.ProjectionRows(ctx)
	if err != nil {
		return err
	}
	undeclared, err := c.q.CountUndeclaredCursors(ctx, c.number)
	agree := slices.EqualFunc(rows, declarations, func(row sqlstore.ProjectionRow, d *projection.Declaration) bool {
		return row == sqlstore.ProjectionRow{Name: d.Name, Version: d.Version}
	})
	if undeclared > 0 || !agree {
		c.find(model.SeverityCritical, "declaration_changed", restoreDeclarations, "the row of a projection was changed or removed outside Lethe")
	}
	return err
}

// checkColumns finds a projection's table or column that is gone. Verify would take the
// directory's tables for those of another version, and pass over them.
func (c *checkup) checkColumns(ctx context.Context) error {
	declarations, err := c.q.Declarations(ctx)
	if err != nil || len(declarations) == 0 {
		return err
	}
	live, err := c.q.LiveTables(ctx)
	if err != nil {
		return err
	}
	exists := map[[2]string]bool{}
	for _, table := range live {
		for _, column := range table.Columns {
			exists[[2]string{table.Name, column.Name}] = true
		}
	}
	for _, d := range declarations {
		for _, table := range d.Tables {
			if d.Unmade == 0 && slices.ContainsFunc(table.Columns, func(column string) bool { return !exists[[2]string{table.Name, column}] }) {
				c.find(model.SeverityCritical, "declaration_changed", "undo the change to the table, or restore a backup",
					"table %s lacks a column that projection %q declares", table.Name, d.Name)
			}
		}
	}
	return nil
}

// checkReplay compares the projections whose code this process has with a replay. One of a
// log that has other faults would prove nothing.
func (c *checkup) checkReplay(ctx context.Context) error {
	if slices.ContainsFunc(c.health.Findings, func(f model.Finding) bool { return f.Severity == model.SeverityCritical }) {
		return nil
	}
	followers, err := c.followers(ctx)
	if err != nil {
		return err
	}
	var all, chosen []*projector
	for _, code := range c.store.code {
		p := &projector{Projection: code}
		all = append(all, p)
		// Verify compares the directory.
		if !isDirectory(code) && slices.ContainsFunc(followers, func(f follower) bool { return f.Name == p.Name }) {
			chosen = append(chosen, p)
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	// The replay may lack the right to make scratch tables, or be overtaken by an expiry.
	if err = c.store.declare(ctx, all); err == nil {
		err = c.compareWithReplay(ctx, withNeeded(all, chosen), followers)
	}
	if err != nil && ctx.Err() == nil {
		c.find(model.SeverityWarning, "projection_unchecked", "mend the cause, and run again: "+c.command("doctor"), "the projections could not be compared with the events: %v", err)
	}
	return ctx.Err()
}

func (c *checkup) compareWithReplay(ctx context.Context, projectors []*projector, followers []follower) error {
	for _, p := range projectors {
		at := slices.IndexFunc(followers, func(f follower) bool { return f.Name == p.Name })
		if at < 0 || followers[at].Version != p.Version {
			return nil // another version of the application made the tables
		}
		stored, _ := json.Marshal(followers[at].Declaration) // it was read from JSON
		if declared, _ := json.Marshal(p.declaration); !bytes.Equal(stored, declared) {
			c.find(model.SeverityCritical, "declaration_changed", "give changed code a higher Version, or else "+restoreDeclarations,
				"the stored declaration of projection %q is not that of this program's version %d", p.Name, p.Version)
			return nil
		}
	}
	r, err := c.store.newReplay(ctx, projectors, nil)
	if err != nil {
		return err
	}
	defer r.scratch.Close()
	if _, err := r.upTo(ctx, c.view, c.head.Size, model.RebuildOptions{}); err != nil {
		return err
	}
	severity, cause := model.SeverityCritical, "was changed outside its handlers, or a handler depends on more than the event"
	if c.head.retention().ContextKeep != 0 {
		severity, cause = model.SeverityWarning, "holds context that has expired, or "+cause
	}
	for _, p := range projectors {
		for _, table := range p.declaration.Tables {
			if same, err := c.matchesReplay(ctx, table, rowsOf(p.declaration, c.name), r.scratch); err != nil {
				return err
			} else if !same {
				c.find(severity, "projection_differs", "from the application that has the projection: "+c.command("rebuild "+p.Name),
					"table %s does not match the events: it %s", table.Name, cause)
			}
		}
	}
	return nil
}
