package segment

import (
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/tree"
)

// Event is a record with all that is derived from it.
type Event struct {
	*record.Record
	Facts *record.Facts
	Leaf  tree.Hash
	Entry index.Entry
}

// ParseRecord parses the record that should be event seq of a log.
func ParseRecord(line, logID string, seq int64) (*record.Record, error) {
	parsed, err := record.Parse(line)
	switch {
	case err != nil:
		return nil, model.EventFault(seq, "%v", err)
	case parsed.LogID != logID:
		return nil, model.EventFault(seq, "its record belongs to another log")
	case parsed.Seq != seq:
		return nil, model.EventFault(seq, "its place holds the record of event %d", parsed.Seq)
	}
	return parsed, nil
}

// Derive reads the record that should be event seq of a log. The leaf hash is
// set also with an error.
func Derive(line, logID string, seq int64) (Event, error) {
	return DeriveHashed(line, tree.LeafHash(line), logID, seq)
}

// DeriveHashed is Derive for a record whose leaf hash is known.
func DeriveHashed(line string, leaf tree.Hash, logID string, seq int64) (event Event, err error) {
	event.Leaf = leaf
	parsed, err := ParseRecord(line, logID, seq)
	if err != nil {
		return event, err
	}
	facts, err := parsed.Facts()
	if err != nil {
		return event, model.EventFault(seq, "%v", err)
	}
	return Event{parsed, facts, event.Leaf, index.NewEntry(facts, parsed.RecordedAt)}, nil
}

func buildIndex(events []Event) *index.Block {
	entries := make([]index.Entry, len(events))
	for i := range events {
		entries[i] = events[i].Entry
	}
	return index.Build(0, entries)
}
