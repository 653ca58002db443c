// Package export writes the events of a search as a file, in flat memory.
package export

import (
	"io"
	"iter"

	"github.com/lethe/lethe/internal/model"
)

// Format is a kind of file.
type Format string

// The formats.
const (
	NDJSON Format = "ndjson"
	CSV    Format = "csv"
)

// ParseFormat reads a format's name. An error matches [model.ErrInvalid].
func ParseFormat(name string) (Format, error) {
	if format := Format(name); format == NDJSON || format == CSV {
		return format, nil
	}
	return "", model.Invalidf("unknown format %q: the formats are %s and %s", name, NDJSON, CSV)
}

// Write writes the events and counts them. It stops at the first error, and has
// written nothing if that comes before the first event, as a bad query's does.
// The caller buffers w.
func Write(w io.Writer, format Format, events iter.Seq2[model.StoredEvent, error]) (int64, error) {
	header, appendEvent := "", appendNDJSON
	if format == CSV {
		header, appendEvent = csvHeader, appendCSV
	}
	var count int64
	pending := []byte(header)
	for event, err := range events {
		if err != nil {
			return count, err
		}
		pending = appendEvent(pending, &event)
		if _, err := w.Write(pending); err != nil {
			return count, err
		}
		pending = pending[:0]
		count++
	}
	_, err := w.Write(pending)
	return count, err
}

func appendNDJSON(line []byte, event *model.StoredEvent) []byte {
	return append(append(line, event.JSON...), '\n')
}
