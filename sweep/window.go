package sweep

import (
	"context"
	"database/sql"
	"fmt"
)

const (
	// sqliteWindow is the most rows that one statement reads on SQLite, where it may
	// keep every other writer waiting.
	sqliteWindow = 4000
	// On PostgreSQL a window has so many pages while much is due, and is otherwise all
	// that is left, for which an index can be used.
	firstPages, densePages = 144, 192
)

// A window is the part of a table that is worked on at a time.
type window struct {
	span
	// rest is what follows it in the span that it was cut from, if anything.
	rest []span
	// ends are the last rows of the full batches still to do, and hasMore is set if
	// due rows follow those.
	ends       []address
	hasMore    bool
	unreadable int64
	// isDense is set if much of it is due, and so likely of the next.
	isDense bool
}

// cut takes a window from the start of a span. On PostgreSQL it has so many pages, or all for 0.
func (t *target) cut(ctx context.Context, s span, pages int) (w window, err error) {
	var end address
	if !t.postgres {
		end, err = t.nth(ctx, s, always, sqliteWindow)
	} else if page := s.after.page() + pages; pages > 0 && page < t.tablePages && s.through == nil {
		end = address{fmt.Sprintf("(%d,0)", page)}
	}
	if end == nil {
		return window{span: s}, err
	}
	return window{span: span{s.after, end}, rest: []span{{end, s.through}}}, nil
}

// survey cuts a window, and finds its batches.
func (p *pass) survey(ctx context.Context, s span, pages int) (w window, err error) {
	if w, err = p.cut(ctx, s, pages); err != nil {
		return w, err
	}
	if w.ends, err = p.batchEnds(ctx, w.span, p.due, p.size); err != nil {
		return w, err
	}
	tail := w.span
	if len(w.ends) > 0 {
		tail.after = w.ends[len(w.ends)-1]
		_, w.unreadable, err = p.tally(ctx, span{w.after, tail.after}, never, p.unreadable)
	}
	if err != nil {
		return w, err
	}
	due, unreadable, err := p.tally(ctx, tail, p.due, p.unreadable)
	w.hasMore, w.unreadable = due > 0, w.unreadable+unreadable
	plenty := sqliteWindow / 2
	if p.postgres {
		plenty = 4 * pages
	}
	w.isDense = w.rest != nil && len(w.ends)*p.size+int(due) >= plenty
	return w, err
}

// nextWindow surveys the start of what is ahead. On PostgreSQL, where that takes more than
// half as long as deleting, the window after a dense one is surveyed meanwhile.
func (p *pass) nextWindow(ctx context.Context) (w window, err error) {
	found := false
	if p.surveyed != nil {
		w, found = <-p.surveyed
		p.surveyed = nil
	}
	if !found {
		if w, err = p.survey(ctx, p.ahead[0], p.pages); err != nil {
			return w, err
		}
	}
	p.ahead, p.pages = append(w.rest, p.ahead[1:]...), 0
	switch {
	case !w.isDense || p.rule.Delete != nil:
	case !p.postgres:
		p.streak.after = w.through
	case p.DB != nil:
		surveyed := make(chan window, 1)
		p.surveyed, p.pages = surveyed, densePages
		go func() {
			defer close(surveyed)
			// After a failure the next step tries again, under its own context.
			if next, err := p.survey(ctx, w.rest[0], densePages); err == nil {
				surveyed <- next
			}
		}()
	}
	return w, nil
}

// batchEnds returns the address of every size-th due row.
func (t *target) batchEnds(ctx context.Context, s span, due string, size int) (ends []address, err error) {
	if t.postgres {
		// One query for all, because no index gives this order.
		f := t.within(s, due)
		return t.addresses(ctx, fmt.Sprintf("%s FROM (SELECT %s, row_number() OVER (ORDER BY %[2]s ROWS UNBOUNDED PRECEDING) n FROM %s%s) due WHERE n %% %d = 0 ORDER BY n",
			t.selectAddress(), t.order(), t.from, f.sql, size), f.args)
	}
	for {
		if s.after, err = t.nth(ctx, s, due, size); err != nil || s.after == nil {
			return ends, err
		}
		ends = append(ends, s.after)
	}
}

// tally counts the rows that meet each of two conditions.
func (t *target) tally(ctx context.Context, s span, due, unreadable string) (dueRows, unreadableRows int64, err error) {
	f := t.within(s, anyOf(due, unreadable))
	err = t.repeatedQuery(ctx, "SELECT count(*), count(CASE WHEN "+unreadable+" THEN 1 END) FROM "+t.from+f.sql, f.args, func(rows *sql.Rows) error {
		return rows.Scan(&dueRows, &unreadableRows)
	})
	return dueRows - unreadableRows, unreadableRows, err
}
