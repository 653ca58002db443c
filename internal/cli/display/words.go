package display

import (
	"time"

	"github.com/dustin/go-humanize"
)

// Number writes a count with its thousands marked.
func Number(n int64) string { return humanize.Comma(n) }

// Count writes a count and its noun, such as "1 event" or "1,200 events".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Time writes a time in UTC, to the second, as a query takes it.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }
