package sweep

import (
	"context"
	"math"
)

// A streak is a run of rows of SQLite that are taken for due without a look, for as long as
// most are. What it leaves, also by a refusal, is still ahead of its pass.
type streak struct {
	// after is where it goes on, or nil if there is none.
	after address
	// due holds for due rows only, but not for all.
	due string
	// wasFull is set if the last batch was.
	wasFull bool
}

func (p *pass) followStreak(ctx context.Context, purged *Purged) (err error) {
	s, size := &p.streak, min(p.size, sqliteWindow)
	batch := span{after: s.after}
	if rowid, _ := s.after[0].(int64); p.byRowid && s.wasFull && rowid < math.MaxInt64-sqliteWindow {
		batch.through = address{rowid + int64(size)}
	} else if batch.through, err = p.nth(ctx, batch, always, size); batch.through == nil {
		s.after = nil
		return err
	}
	rows, err := p.exec(ctx, p.within(batch, s.due))
	purged.add(p.removed(rows))
	if s.after, s.wasFull = batch.through, rows == int64(size); 2*rows < int64(size) {
		s.after = nil
	}
	if isRefusal(err) {
		return nil
	}
	return err
}
