package sweep

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A purger is the participant of a rule.
type purger struct {
	db   *Database
	rule Rule

	mutex sync.Mutex
	// pass is the one under way, or the last if it did not finish.
	pass *pass
}

// A pass goes through a table once, in the order of its rows' addresses. So no row is
// tried twice, and skipped rows cannot starve those behind them.
type pass struct {
	*target
	cutoff          time.Time
	size            int
	due, unreadable string

	// ahead is what has not been worked on. Before it comes the current window, if there is one.
	ahead   []span
	current *window
	// pages is the size of the next window on PostgreSQL, and surveyed may bring it.
	pages    int
	surveyed chan window
	streak   streak
	// reached is the end of the last batch.
	reached address
	// failure is the first error of the rule's delete function, of so many.
	failure  error
	failures int
	stopped  bool
}

func (p *purger) begin(ctx context.Context, cutoff time.Time) (*pass, error) {
	s, err := p.db.open(ctx)
	if err != nil {
		return nil, err
	}
	live, err := s.tables(ctx)
	if err != nil {
		return nil, err
	}
	t, err := s.prepare(ctx, live, p.rule)
	if err != nil {
		return nil, err
	}
	begun := &pass{target: t, cutoff: cutoff, ahead: []span{{}}, pages: firstPages}
	begun.due, begun.unreadable = t.conditions(cutoff, true)
	// For a statement that calls a function, as reading text does, SQLite copies each page.
	begun.streak.due, _ = t.conditions(cutoff, t.rule.Unit == "")
	return begun, nil
}

// purge goes on until it has removed something or the pass is over.
func (p *purger) purge(ctx context.Context, cutoff time.Time, size int) (purged Purged, err error) {
	if size < 1 || size > MaxBatchSize {
		return purged, fmt.Errorf("a batch size of %d is not from 1 to %d", size, MaxBatchSize)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last := p.pass; last == nil || last.stopped || !last.cutoff.Equal(cutoff) || last.size != size {
		next, err := p.begin(ctx, cutoff)
		if err != nil {
			return purged, explain(ctx, err)
		}
		// A run that was cut short is taken up where it stopped, and the start comes last.
		if last != nil && last.order() == next.order() && last.reached != nil {
			next.ahead, next.reached = []span{{after: last.reached}, {through: last.reached}}, last.reached
		}
		if last != nil {
			last.closeStatements()
		}
		p.pass, next.size = next, size
	}
	current := p.pass
	for purged.More = true; purged.More && purged.Deleted+purged.Blanked == 0; {
		if err := current.step(ctx, &purged); err != nil {
			current.stopped, purged.More = true, false
			return purged, explain(ctx, err)
		}
		purged.More = current.current != nil || len(current.ahead) > 0
	}
	if purged.More {
		return purged, nil
	}
	current.closeStatements()
	if p.pass = nil; current.failure != nil {
		err = fmt.Errorf("the delete function failed for %d of the rows, first with: %w", current.failures, explain(ctx, current.failure))
	}
	return purged, err
}

// step removes at most one batch.
func (p *pass) step(ctx context.Context, purged *Purged) error {
	if p.current == nil && p.streak.after != nil {
		return p.followStreak(ctx, purged)
	}
	if p.current == nil {
		next, err := p.nextWindow(ctx)
		if err != nil {
			return err
		}
		p.current, p.reached = &next, next.after
	}
	w := p.current
	batch := span{p.reached, w.through}
	if len(w.ends) > 0 {
		batch.through, w.ends = w.ends[0], w.ends[1:]
	} else {
		purged.add(Purged{Skipped: w.unreadable, Unreadable: w.unreadable})
		if p.current = nil; !w.hasMore {
			return nil
		}
	}
	if p.rule.Delete != nil {
		return p.deleteEach(ctx, batch, purged)
	}
	err := p.remove(ctx, batch, purged)
	if isRefusal(err) {
		var rows []address
		if rows, err = p.list(ctx, batch, p.due, ""); err == nil {
			err = p.removeHalves(ctx, batch.after, rows, purged)
		}
	}
	if ctx.Err() == nil {
		p.reached = batch.through
	}
	return err
}

// remove deletes or blanks the due rows of a span, in one transaction.
func (p *pass) remove(ctx context.Context, s span, purged *Purged) error {
	due := p.due
	if p.postgres && s.through != nil && s.through.page()-s.after.page() <= p.size {
		// No index would help, and the planner would walk one past the rows deleted so far.
		due = "coalesce(" + due + ", false)"
	}
	rows, err := p.exec(ctx, p.within(s, due))
	purged.add(p.removed(rows))
	return err
}

func (t *target) removed(rows int64) Purged {
	if len(t.rule.Blank) > 0 {
		return Purged{Blanked: rows}
	}
	return Purged{Deleted: rows}
}

// removeHalves tries each half of rows that were refused together, until the cause is
// alone. Savepoints would miss a deferred constraint, which refuses the commit.
func (p *pass) removeHalves(ctx context.Context, after address, rows []address, purged *Purged) error {
	for _, half := range [][]address{rows[:len(rows)/2], rows[len(rows)/2:]} {
		if len(half) == 0 {
			continue
		}
		last := half[len(half)-1]
		err := p.remove(ctx, span{after, last}, purged)
		if isRefusal(err) && len(half) == 1 {
			purged.Skipped, err = purged.Skipped+1, nil
		} else if isRefusal(err) {
			err = p.removeHalves(ctx, after, half, purged)
		}
		if err != nil {
			return err
		}
		after, p.reached = last, last
	}
	return nil
}

func (p *purger) count(ctx context.Context, cutoff time.Time) (counted Purged, err error) {
	dry, err := p.begin(ctx, cutoff)
	if err == nil {
		defer dry.closeStatements()
	}
	for err == nil && len(dry.ahead) > 0 {
		var w window
		if w, err = dry.cut(ctx, dry.ahead[0], 0); err == nil {
			var due, unreadable int64
			dry.ahead = w.rest
			due, unreadable, err = dry.tally(ctx, w.span, dry.due, dry.unreadable)
			counted.add(dry.removed(due))
			counted.add(Purged{Skipped: unreadable, Unreadable: unreadable})
		}
	}
	return counted, explain(ctx, err)
}
