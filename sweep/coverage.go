package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Fate is what becomes of a table's rows.
type Fate string

// The fates of a table.
const (
	Swept      Fate = "swept"
	Handled    Fate = "job"
	WithParent Fate = "goes_with"
	Exempt     Fate = "exempt"
	Unclaimed  Fate = "unclaimed"
	// Contested is that of a table that two claims reach under different names.
	Contested Fate = "contested"
)

// CheckOptions adjust the coverage check.
type CheckOptions struct {
	// Jobs names the jobs that exist. Take it from what really schedules them.
	Jobs []string
	// Only, if set, picks the unclaimed tables that count, for a database that is
	// shared. Claims are always checked.
	Only func(table string) bool
}

// Finding is what the check found for one table.
type Finding struct {
	Table string `json:"table"`
	Fate  Fate   `json:"fate"`
	// Detail is the class, the job, the parent or the reason.
	Detail string `json:"detail,omitempty"`
	// Fault says why the table is not covered. It is empty if it is.
	Fault string `json:"fault,omitempty"`
}

// Coverage has a finding for each table: first the claimed ones, in order.
type Coverage []Finding

// Err names every table that is not covered, or is nil.
func (c Coverage) Err() error {
	var faults []error
	for _, finding := range c {
		if finding.Fault != "" {
			faults = append(faults, fmt.Errorf("table %s: %s", finding.Table, finding.Fault))
		}
	}
	return errors.Join(faults...)
}

// Check compares the claims with the live schema, and changes nothing. The error
// says that the schema could not be read; see [Coverage.Err] for what was found.
func (r *Registry) Check(ctx context.Context, db *Database, options CheckOptions) (Coverage, error) {
	s, err := db.open(ctx)
	if err != nil {
		return nil, err
	}
	c := checker{session: s, CheckOptions: options, claims: map[string][]claim{}}
	if c.live, err = s.tables(ctx); err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	for _, claim := range r.claims {
		if t, exists := s.find(c.live, claim.table); exists {
			c.claims[t.id] = append(c.claims[t.id], claim)
		}
	}
	var coverage Coverage
	for _, claim := range r.claims {
		finding := Finding{Table: claim.table.String(), Fate: claim.fate, Detail: claim.detail}
		if fault := c.judge(ctx, claim, nil); fault != nil {
			if finding.Fault = fault.Error(); errors.Is(fault, errClaimedTwice) {
				finding.Fate = Contested
			}
		}
		coverage = append(coverage, finding)
	}
	for _, t := range c.live {
		if t.inScope && t.partitionOf == "" && c.claims[t.id] == nil && (options.Only == nil || options.Only(t.String())) {
			coverage = append(coverage, Finding{Table: t.String(), Fate: Unclaimed, Fault: "nothing says when its rows end"})
		}
	}
	return coverage, ctx.Err()
}

var errClaimedTwice = errors.New("it is claimed twice")

type checker struct {
	session
	CheckOptions
	live []table
	// claims is by the table's id.
	claims map[string][]claim
}

// judge returns why a claim does not cover its table. children led to it.
func (c checker) judge(ctx context.Context, made claim, children []string) error {
	t, exists := c.find(c.live, made.table)
	switch {
	case !exists:
		return errNoTable
	case len(c.claims[t.id]) > 1:
		return fmt.Errorf("%w, as %s and as %s", errClaimedTwice, c.claims[t.id][0].table, c.claims[t.id][1].table)
	case slices.ContainsFunc(c.claims[t.partitionOf], func(whole claim) bool { return whole.fate != Exempt }):
		return fmt.Errorf("%w, by itself and as a partition of %s", errClaimedTwice, c.claims[t.partitionOf][0].table)
	case made.fate == Exempt && made.detail == "":
		return errors.New("it is exempt with no reason")
	case made.fate == Handled && !slices.Contains(c.Jobs, made.detail):
		return fmt.Errorf("its job %q does not exist", made.detail)
	case made.fate == WithParent:
		return c.judgeChild(ctx, made, t, children)
	case made.fate == Swept && made.member.rule != nil:
		_, err := c.prepare(ctx, c.live, *made.member.rule)
		return err
	}
	return nil
}

func (c checker) judgeChild(ctx context.Context, made claim, child table, children []string) error {
	parent, exists := c.find(c.live, made.parent)
	if !exists {
		return fmt.Errorf("its parent %s does not exist", made.parent)
	}
	claims := c.claims[parent.id]
	if slices.Contains(children, child.id) || claims == nil || c.judge(ctx, claims[0], append(children, child.id)) != nil {
		return fmt.Errorf("its parent %s is not covered", made.parent)
	}
	// Code may delete a child by itself. A rule does not.
	top := claims[0]
	for top.fate == WithParent {
		next, _ := c.find(c.live, top.parent)
		top = c.claims[next.id][0]
	}
	if top.fate != Swept || top.member.period == Never || top.member.rule == nil || top.member.rule.Delete != nil {
		return nil
	}
	if len(top.member.rule.Blank) > 0 {
		return fmt.Errorf("the rows of %s are blanked and not deleted, so nothing goes with them", top.table)
	}
	reaches, err := c.cascades(ctx, child, parent)
	if err == nil && !reaches {
		return fmt.Errorf("deleting from %s does not delete its rows: it needs a foreign key with ON DELETE CASCADE, or a rule of its own", made.parent)
	}
	return err
}
