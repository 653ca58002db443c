package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/lethe/lethe/delivery/internal/ledger"
	"github.com/lethe/lethe/internal/durable"
)

// call is one Issue or Acknowledge. It holds the directory's lock throughout, and takes
// the database's after it.
type call[T Tx] struct {
	*Deliveries[T]
	mutation, path, pathDigest string
	// dir is nil if there is no directory, and entry if nothing was issued.
	dir   directory
	entry *ledger.Entry
	files []*file
}

// begin reads what earlier calls have left. If it may issue, and nothing was issued, it
// makes the directory. Whatever it returns, end the call.
func (c *call[T]) begin(ctx context.Context, dir string, mayIssue bool) (err error) {
	if err := CheckMutation(c.mutation); err != nil {
		return err
	}
	if c.path, c.pathDigest, err = c.ledger.Directory(dir); err != nil {
		return err
	}
	if c.dir, err = c.open(ctx, c.path); errors.Is(err, fs.ErrNotExist) {
		if err := c.update(ctx, nil); err != nil {
			return err
		}
		if c.entry == nil && mayIssue {
			if err := durable.MkdirAll(c.path); err != nil {
				return err
			}
		}
		// Whoever issued it meanwhile has made the directory.
		if c.dir, err = c.open(ctx, c.path); errors.Is(err, fs.ErrNotExist) && (c.entry != nil || !mayIssue) {
			return nil
		}
	} else if err == nil && mayIssue {
		err = durable.MkdirAll(c.path) // whoever made it may have failed to sync
	}
	if err != nil {
		return err
	}
	if c.files, err = readFiles(c.dir, c.ledger, c.mutation); err != nil {
		return err
	}
	if err := c.update(ctx, nil); err != nil {
		return err
	}
	return c.reconcile()
}

func (c *call[T]) end() {
	if c.dir != nil {
		c.dir.Close()
	}
}

// update reads the entry under the lock, which outwaits a commit of a process that has
// died, and then does work.
func (c *call[T]) update(ctx context.Context, work func(context.Context, T) error) error {
	return c.options.Update(ctx, func(ctx context.Context, tx T) (err error) {
		if err := c.ledger.Lock(ctx, tx); err != nil {
			return err
		}
		if c.entry, err = c.ledger.Read(ctx, tx, c.mutation); err != nil || work == nil {
			return err
		}
		return work(ctx, tx)
	})
}

// reconcile refuses files that no crash could have left beside the entry.
func (c *call[T]) reconcile() error {
	if len(c.files) > 1 && (c.entry == nil || c.entry.Acknowledgement == nil) {
		return ledger.Damaged(c.mutation, fmt.Sprintf("both %s and %s exist", c.files[0].name(), c.files[1].name()))
	}
	for _, f := range c.files {
		switch {
		case c.entry != nil && c.entry.Digest == f.Digest, c.entry == nil && f.stage == ledger.Pending:
		case f.stage == ledger.Pending && len(c.files) == 1:
			// Another directory's secret was stored first, so this one never will be.
			return c.removeFiles()
		default:
			// Storing it again could bring back a secret that was revoked.
			return ledger.Damaged(c.mutation, fmt.Sprintf("the database does not have the secret in %s, as after a restore from an older backup", f.name()))
		}
	}
	return nil
}

// stage is that of the call's file, or empty.
func (c *call[T]) stage() ledger.Stage {
	if len(c.files) == 0 {
		return ""
	}
	return c.files[0].stage
}

func (c *call[T]) advance(to ledger.Stage) error {
	f := c.files[0]
	from := f.name()
	f.stage = to
	return c.dir.Rename(from, f.name())
}

func (c *call[T]) removeFiles() error {
	for _, f := range c.files {
		if err := c.dir.Remove(f.name()); err != nil {
			return err
		}
	}
	c.files = nil
	return nil
}

func (c *call[T]) conflict(detail string) error {
	return fmt.Errorf("%w: %q %s", ErrConflict, c.mutation, detail)
}

func (c *call[T]) checkDirectory() error {
	if c.entry.Directory != c.pathDigest {
		return c.conflict("was issued to another directory")
	}
	return nil
}

func (c *call[T]) lost() error { return fmt.Errorf("%w: mutation %q", ErrLost, c.mutation) }
