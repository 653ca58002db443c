// Package export writes the events of a search as a file, in flat memory.
package export

import (
	"io"
	"iter"
	"slices"

	"github.com/lethe/lethe/internal/model"
)

// Format is a kind of file.
type Format string

// The formats.
const (
	NDJSON Format = "ndjson"
	CSV    Format = "csv"
	// Bundle is written by the log itself, which has the proofs.
	Bundle Format = "bundle"
)

// ParseFormat reads the name of one of some formats. An error matches [model.ErrInvalid].
func ParseFormat(name string, formats ...Format) (Format, error) {
	if slices.Contains(formats, Format(name)) {
		return Format(name), nil
	}
	return "", model.Invalidf("unknown format %q: the formats are %s", name, List(formats))
}

// List names two or more formats.
func List(formats []Format) string {
	text := string(formats[0])
	for _, format := range formats[1 : len(formats)-1] {
		text += ", " + string(format)
	}
	return text + " and " + string(formats[len(formats)-1])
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
