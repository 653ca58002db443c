package model

import (
	"fmt"
	"strconv"
	"time"
)

// Period is a length of time. Zero means none.
type Period time.Duration

// Units of a period. A year is 365 days.
const (
	Day  = Period(24 * time.Hour)
	Year = 365 * Day

	// MaxPeriod is the longest period.
	MaxPeriod = 200 * Year
	// DefaultLateWindow is how long late events are recognised unless set.
	DefaultLateWindow = 30 * Day
)

var periodUnits = map[byte]Period{
	's': Period(time.Second), 'm': Period(time.Minute), 'h': Period(time.Hour),
	'd': Day, 'w': 7 * Day, 'y': Year,
}

// ParsePeriod reads "none", or a whole number above zero with one of the units
// s, m (minutes), h, d, w and y, such as "90d".
func ParsePeriod(text string) (Period, error) {
	if text == "none" {
		return 0, nil
	}
	if len(text) > 1 {
		unit, known := periodUnits[text[len(text)-1]]
		count, err := strconv.ParseInt(text[:len(text)-1], 10, 64)
		if known && err == nil && count > 0 {
			if count > int64(MaxPeriod/unit) {
				return 0, Invalidf("period %q is over the limit of %s", text, MaxPeriod)
			}
			return Period(count) * unit, nil
		}
	}
	return 0, Invalidf("period %q is not understood: write a whole number above zero and a unit, such as 90d, 12w or 7y, or write none", text)
}

// String writes the period as ParsePeriod reads it, to the second.
func (p Period) String() string {
	if p == 0 {
		return "none"
	}
	for _, unit := range []byte("ydhm") {
		if size := periodUnits[unit]; p%size == 0 {
			return fmt.Sprintf("%d%c", p/size, unit)
		}
	}
	return fmt.Sprintf("%ds", p/Period(time.Second))
}

// MarshalText implements [encoding.TextMarshaler].
func (p Period) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Period) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePeriod(string(text))
	return err
}

// Retention is a log's policy.
type Retention struct {
	// Keep is how long events stay in the database before a prune moves them to
	// the archive. Zero, the default, keeps them there for ever.
	Keep Period `json:"keep"`
	// ArchiveKeep is the age at which events expire from the archive too, for good. It is
	// never shorter than Keep. Zero, the default, is never.
	ArchiveKeep Period `json:"archive_keep"`
	// ContextKeep is the age at which the context and the IP addresses of events expire,
	// while the events stay. It applies to those appended while it is set.
	ContextKeep Period `json:"context_keep"`
	// LateWindow is how long after an erasure an earlier event about the person
	// is still recognised, and stored redacted. Zero means 30 days.
	LateWindow Period `json:"late_window"`
}

// Check refuses a period that is out of bounds.
func (r Retention) Check() error {
	for _, period := range []Period{r.Keep, r.ArchiveKeep, r.ContextKeep, r.LateWindow} {
		switch {
		case period != 0 && period < Day:
			return Invalidf("a period of %s is under the minimum of 1d, and is refused as a likely slip", period)
		case period > MaxPeriod:
			return Invalidf("a period of %s is over the limit of %s", period, MaxPeriod)
		case period%Period(time.Second) != 0:
			return Invalidf("a period must be a whole number of seconds")
		}
	}
	if r.ArchiveKeep != 0 && r.Keep == 0 {
		return Invalidf("the archive's period of %s needs one for the database too: events expire only once they are archived", r.ArchiveKeep)
	}
	if r.ArchiveKeep != 0 && r.ArchiveKeep < r.Keep {
		return Invalidf("the archive's period of %s is shorter than the database's, which is %s", r.ArchiveKeep, r.Keep)
	}
	return nil
}

// PruneOptions adjust a prune.
type PruneOptions struct {
	// DryRun reports what would be pruned, and changes nothing.
	DryRun   bool
	Progress Progress
}

// Pruned is the outcome of a prune.
type Pruned struct {
	// Pruned counts the events moved to the archive, in so many Segments.
	Pruned   int64 `json:"pruned"`
	Segments int   `json:"segments"`
	// Waiting counts old events that stay in the database for now.
	Waiting int64 `json:"waiting"`
	// Expired counts the events that left the archive for good, ExpiredSubjects the people
	// whose keys went because nothing names them any more, and ExpiredDays the days whose
	// context and IP addresses did. A dry run does not count the people.
	Expired         int64 `json:"expired,omitempty"`
	ExpiredSubjects int   `json:"expired_subjects,omitempty"`
	ExpiredDays     int   `json:"expired_days,omitempty"`
	// Kept says what keeps something from expiring that is old enough.
	Kept string `json:"kept,omitempty"`
	// Reason says why old events wait, or why nothing was pruned.
	Reason string `json:"reason,omitempty"`
}
