package record

import (
	"strings"
	"time"
)

// datedPrefix starts the owner id of a log's key for one day. It sorts after every
// subject's id.
const datedPrefix = "day-"

// ExpiredDay owns what arrived after its day had expired. It never has a key.
const ExpiredDay = datedPrefix + "gone"

// DayPrefix starts the ids of a day's keys, each of which ends in random characters.
func DayPrefix(at time.Time) string { return datedPrefix + at.UTC().Format("20060102") + "-" }

// DatedRange bounds the ids of all dated keys.
func DatedRange() (from, before string) { return datedPrefix, "day." }

// IsDated reports an owner that is a day, and not a person.
func IsDated(owner string) bool { return strings.HasPrefix(owner, datedPrefix) }

// DayOf returns the start of a dated key's day.
func DayOf(owner string) (day time.Time, ok bool) {
	date, _, _ := strings.Cut(strings.TrimPrefix(owner, datedPrefix), "-")
	day, err := time.Parse("20060102", date)
	return day, err == nil
}
