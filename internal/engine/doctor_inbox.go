package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"math"

	"github.com/lethe/lethe/internal/model"
)

// checkInbox opens every row of the inbox. The events of one that does not open are never appended.
func (c *checkup) checkInbox(ctx context.Context) error {
	var waiting int
	var damaged []int64
	// Each row has a salt of its own, so two that are equal mean that one was copied over another.
	seen := map[[sha256.Size]byte]bool{}
	for after := int64(math.MinInt64); ; {
		rows, err := c.q.QueuedAfter(ctx, c.number, after)
		if err != nil {
			return err
		} else if len(rows) == 0 {
			break
		}
		for _, row := range rows {
			digest := sha256.Sum256(row.Sealed)
			isCopy := seen[digest]
			seen[digest] = true
			// Rows are numbered from 1, and a drain reads no others.
			if _, err := c.openQueued(ctx, row); row.Number < 1 || isCopy || errors.Is(err, model.ErrDamaged) {
				damaged = append(damaged, row.Number)
			} else if err != nil {
				return err
			}
		}
		waiting, after = waiting+len(rows), rows[len(rows)-1].Number
	}
	if len(damaged) > 0 {
		c.find(model.SeverityCritical, "inbox_damaged", "restore those rows of lethe_inbox from a backup, or delete them and append their events again",
			"rows of the inbox that were changed, so that their events cannot be appended: %d, with the numbers %v", len(damaged), damaged[:min(len(damaged), 10)])
	}
	if waiting > 0 {
		c.find(model.SeverityWarning, "inbox_waiting", c.command("doctor --repair"),
			"transactions whose events wait in the inbox: %d; any that stay name a subject whose key is lost, or are damaged", waiting)
	}
	return nil
}
