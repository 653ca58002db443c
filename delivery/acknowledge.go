package delivery

import (
	"context"
	"fmt"

	"github.com/lethe/lethe/delivery/internal/ledger"
)

// Acknowledge says that the recipient has the secret, and removes its file. The ready
// file must still be there: copy it, and do not move it. Doing so again changes nothing.
func (d *Deliveries[T]) Acknowledge(ctx context.Context, mutation, dir string) (Delivery, error) {
	c := &call[T]{Deliveries: d, mutation: mutation}
	defer c.end()
	if err := c.begin(ctx, dir, false); err != nil {
		return Delivery{}, err
	}
	if c.entry == nil {
		return Delivery{}, unknown(mutation)
	}
	switch err := c.checkDirectory(); {
	case err != nil:
		return Delivery{}, err
	case c.entry.Acknowledgement != nil:
	case c.stage() == "":
		return Delivery{}, c.lost()
	case c.stage() == ledger.Pending:
		return Delivery{}, fmt.Errorf("the secret of mutation %q is not ready, so nobody can have it yet: repeat the call that issues it", mutation)
	case c.stage() == ledger.Ready:
		if err := c.advance(ledger.Acknowledged); err != nil {
			return Delivery{}, err
		}
	}
	return c.acknowledge(ctx)
}

// acknowledge stores the acknowledgement unless the database has it, and then removes
// the files.
func (c *call[T]) acknowledge(ctx context.Context) (Delivery, error) {
	if c.entry.Acknowledgement == nil {
		err := c.update(ctx, func(ctx context.Context, tx T) error {
			if c.entry == nil {
				return ledger.Damaged(c.mutation, "its source has gone")
			} else if c.entry.Acknowledgement != nil {
				return nil
			}
			if err := c.ledger.Acknowledge(ctx, tx, c.entry, c.options.Now().UnixMicro()); err != nil || c.options.Acknowledged == nil {
				return err
			}
			return c.options.Acknowledged(ctx, tx, describe(c.entry))
		})
		if err != nil {
			return Delivery{}, err
		}
	}
	if err := c.removeFiles(); err != nil {
		return Delivery{}, err
	}
	return describe(c.entry), nil
}
