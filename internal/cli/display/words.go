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

// Age writes a length of time in its largest whole unit, up to days, so that it
// compares with a retention period. One that runs backwards is 0s.
func Age(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age >= day:
		return Number(int64(age/day)) + "d"
	case age >= time.Hour:
		return Number(int64(age/time.Hour)) + "h"
	case age >= time.Minute:
		return Number(int64(age/time.Minute)) + "m"
	}
	return Number(int64(max(age, 0)/time.Second)) + "s"
}
