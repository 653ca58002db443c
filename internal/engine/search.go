package engine

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/segment"
)

const (
	firstPage = 64
	// A page that has been held for longer than maxStale, as by a slow reader, is
	// not handed out further until the head's token has been checked again.
	maxStale = time.Millisecond
	// followInterval is how often a search that follows looks for the events of
	// other processes.
	followInterval = 200 * time.Millisecond
)

// errStop means that the caller wants no more events.
var errStop = errors.New("stopped")

// Search yields the events that match.
func (l *Log) Search(ctx context.Context, options model.Query) iter.Seq2[model.StoredEvent, error] {
	return func(yield func(model.StoredEvent, error) bool) {
		parsed, err := l.parseQuery(options)
		if err == nil {
			err = l.drain(ctx)
		}
		if err == nil {
			err = l.newSearch(parsed, options, yield).run(ctx)
		}
		if err != nil {
			yield(model.StoredEvent{}, err)
		}
	}
}

func (l *Log) parseQuery(options model.Query) (*query.Query, error) {
	if options.Limit < 0 || options.After < 0 {
		return nil, model.Invalidf("the limit of a search, and the event that it starts after, cannot be negative")
	}
	parsed, err := query.Parse(options.Text, l.store.now())
	if err == nil && options.Pseudonyms {
		err = parsed.CheckPseudonymous()
	}
	return parsed, err
}

// SummarizeQuery checks a query, and returns what may be recorded of it.
func (l *Log) SummarizeQuery(ctx context.Context, options model.Query) (model.QuerySummary, error) {
	parsed, err := l.parseQuery(options)
	if err == nil {
		err = l.newSearch(parsed, options, nil).start(ctx)
	}
	if err != nil {
		return model.QuerySummary{}, err
	}
	summary := parsed.Summary()
	if options.Pseudonyms && len(summary.Subjects) > 0 {
		// Such a search takes any ULID for a subject, and a person's own id may be one.
		options.Pseudonyms = false
		known, err := l.SummarizeQuery(ctx, options)
		summary.Subjects = slices.DeleteFunc(summary.Subjects, func(id string) bool { return !slices.Contains(known.Subjects, id) })
		return summary, err
	}
	return summary, nil
}

// search is one search under way.
type search struct {
	*view
	model.Query
	query *query.Query
	yield func(model.StoredEvent, error) bool
	// withheld is given to each view as its withholds.
	withheld func(owner string) bool

	planner planner
	// queue holds candidates that have not been read yet.
	queue []int64
	// position is the last event dealt with, in the order of the search.
	// last is the last event to consider.
	position, last int64
	// positionEpoch is that of the history in which position was reached.
	positionEpoch int64
	// idle, if set, is called before a search that follows waits.
	idle     func(position int64) error
	pageSize int
	yielded  int
	// checked is when the view was read.
	checked time.Time
}

func (l *Log) newSearch(parsed *query.Query, options model.Query, yield func(model.StoredEvent, error) bool) *search {
	s := &search{view: l.unread(), Query: options, query: parsed, yield: yield, pageSize: firstPage, last: segment.MaxLogSize}
	s.planner.descending = !options.OldestFirst && !options.Follow
	if options.Pseudonyms {
		s.withheld = func(string) bool { return true }
	}
	return s
}

func (s *search) run(ctx context.Context) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	total := s.planner.last - s.planner.first + 1
	for {
		var err error
		switch {
		case len(s.queue) > 0:
			err = s.page(ctx)
		case !s.planner.done():
			s.Progress.Report(max(total-(s.planner.last-s.planner.first+1), 0), total)
			s.queue, err = s.planner.next(ctx, s.view)
		case s.Follow:
			err = s.awaitMore(ctx)
		default:
			s.Progress.Report(total, total)
			return nil
		}
		if errors.Is(err, model.ErrExpired) {
			// The expiry has changed the token.
			if restarted, _ := s.refresh(ctx); restarted {
				continue
			}
		}
		if errors.Is(err, errStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// refresh reads the head again. After an erasure it works out anew who the
// query's names are, and reports that what has been opened must be dropped.
func (s *search) refresh(ctx context.Context) (restarted bool, err error) {
	previous := s.scope
	s.checked = time.Now()
	s.view, err = s.read(ctx)
	if s.withholds = s.withheld; err != nil || s.scope == previous {
		return false, err
	}
	s.leaveLostEvents()
	s.rewind()
	return true, s.resolve(ctx)
}

func (s *search) resolve(ctx context.Context) error {
	lookedUp := false
	err := s.query.Resolve(func(name string) ([]string, error) {
		if s.Pseudonyms {
			return query.Pseudonym(name), nil
		}
		lookedUp = true
		return s.subjectsToSearch(ctx, name)
	})
	if s.planner.filter = s.query.Filter(); lookedUp && err == nil {
		// A whole rotation may have come since the head was read, and taken those aliases.
		_, err = s.refresh(ctx)
	}
	return err
}

// page reads some candidates, and yields those that match.
func (s *search) page(ctx context.Context) error {
	if s.yielded > 0 {
		if restarted, err := s.refresh(ctx); restarted || err != nil {
			return err
		}
	}
	count := min(len(s.queue), s.pageSize)
	if s.yielded == 0 && s.pageSize == firstPage && s.Limit > 0 {
		count = min(count, s.Limit)
	}
	page, err := s.open(ctx, s.queue[:count])
	if err != nil {
		return err
	}
	s.queue = s.queue[len(page):]
	if len(page) < count && !page[0].archived {
		s.pageSize = len(page) // the events are large
	} else {
		s.pageSize = min(2*s.pageSize, maxPage)
	}
	matches := s.match(page)
	for i, stored := range page {
		if matches[i].Seq != 0 {
			if latest := s.latest.Load(); latest == nil || latest.scope != s.scope || time.Since(s.checked) > maxStale {
				if restarted, err := s.refresh(ctx); restarted || err != nil {
					return err
				}
			}
			if s.yielded++; !s.yield(matches[i], stored.err) || s.yielded == s.Limit {
				return errStop
			}
		}
		s.position = stored.seq
	}
	return nil
}

// match returns an event for each of a page that matches or is damaged, and the
// zero event for the others.
func (s *search) match(page []storedEvent) []model.StoredEvent {
	matches := make([]model.StoredEvent, len(page))
	_ = parallel.Chunks(len(page), func(start, end int) error {
		for i := start; i < end; i++ {
			stored := &page[i]
			if event := s.decode(stored); stored.err != nil || s.query.Matches(&event, stored.opened.Record) {
				matches[i] = event
			}
		}
		return nil
	})
	return matches
}
