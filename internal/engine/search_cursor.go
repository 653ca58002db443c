package engine

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

func (s *search) start(ctx context.Context) (err error) {
	if s.Cursor != "" {
		digits, ok := strings.CutPrefix(s.Cursor, s.cursorPrefix())
		digits, epoch, _ := strings.Cut(digits, ".")
		s.positionEpoch, _ = strconv.ParseInt(cmp.Or(epoch, "1"), 10, 64)
		if s.position, err = strconv.ParseInt(digits, 10, 41); !ok || err != nil || s.position < 1 || s.positionEpoch < 1 {
			return model.Invalidf("the cursor is not one that a search of this log gave")
		}
	}
	if _, err := s.refresh(ctx); err != nil {
		return err
	}
	after := min(s.After, segment.MaxLogSize)
	s.planner.first, s.planner.last = after+1, min(s.head.Size, s.last)
	if !s.planner.descending {
		s.position = max(s.position, after)
	} else if s.position == 0 || s.position > s.head.Size {
		s.position = s.head.Size + 1
	}
	s.rewind()
	return nil
}

// cursorPrefix ties a cursor to its log.
func (l *Log) cursorPrefix() string { return l.id[len(l.id)-6:] + "-" }

func (l *Log) cursorAt(seq int64) string {
	cursor := l.cursorPrefix() + strconv.FormatInt(seq, 10)
	if epoch := l.current.Load().epoch; epoch > 1 {
		cursor += "." + strconv.FormatInt(epoch, 10)
	}
	return cursor
}

// leaveLostEvents steps back from events that a recovery has given up, whose sequence
// numbers are now those of others.
func (s *search) leaveLostEvents() {
	if 0 < s.positionEpoch && s.positionEpoch < s.epoch {
		end := s.files.End(s.positionEpoch)
		if s.planner.descending {
			end++
		}
		s.position, s.planner.last = min(s.position, end), min(s.planner.last, s.head.Size)
	}
	s.positionEpoch = s.epoch
}

// rewind plans again from the last event dealt with.
func (s *search) rewind() {
	if s.queue = nil; s.planner.descending {
		s.planner.last = s.position - 1
	} else {
		s.planner.first = s.position + 1
	}
}
