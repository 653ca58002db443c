package engine

import (
	"context"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
)

// checkExpiry reports what should have expired some time ago.
func (c *checkup) checkExpiry(ctx context.Context) error {
	c.health.Expired = c.head.Expired
	overdue, err := c.overdue(ctx, c.health.CheckedAt.Add(-time.Duration(pruneGrace)))
	if overdue == "" || err != nil {
		return err
	}
	holds, err := c.q.Holds(ctx, c.number)
	if len(holds) > 0 {
		c.find(model.SeverityInfo, "expiry_held", c.command("prune --dry-run")+" says whether a hold is the cause", "%s, and a hold stands", overdue)
	} else {
		c.find(model.SeverityWarning, "expiry_overdue", c.command("prune"), "%s", overdue)
	}
	return err
}

// overdue names something that was old enough to expire at a time.
func (v *view) overdue(ctx context.Context, at time.Time) (string, error) {
	policy := v.head.retention()
	if policy.ArchiveKeep != 0 && v.head.Expired < v.head.Pruned {
		manifest, err := v.manifestFor(ctx, v.head.Expired+1)
		if err != nil {
			return "", err
		} else if segmentExpires(manifest, policy.ArchiveKeep).Before(at) {
			return "the archive has events older than its period of " + policy.ArchiveKeep.String(), nil
		}
	}
	if policy.ContextKeep == 0 {
		return "", nil
	}
	from, before := record.DatedRange()
	ids, err := v.q.LiveKeysBetween(ctx, v.number, from, before)
	for _, id := range ids {
		if start, ok := record.DayOf(id); ok && dayExpires(start, policy.ContextKeep).Before(at) {
			return "context older than its period of " + policy.ContextKeep.String() + " can still be read", nil
		}
	}
	return "", err
}
