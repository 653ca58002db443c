package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how a date such as 03/04/2026 is read.
type DateOrder string

// The orders. The empty one is found from the other dates in the same file.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	errNotATime    = errors.New("not a time such as 2026-03-01T09:30:00Z")
	errClockChange = errors.New("that hour is repeated or left out as the zone's clocks change; add the offset to the record")
	errNoZone      = fileWideError("has no time zone that Lethe can be sure of; give it with --timezone, such as UTC or Europe/Berlin")
	errNoOrder     = fileWideError("may start with the day or with the month, and the file's other dates do not settle it; give --date-order dmy or mdy")
)

var (
	epochSyntax = regexp.MustCompile(`^(?:/Date\()?(\d{9,10}|\d{13}|\d{16}|\d{19})(?:\.(\d+))?(?:(?:[+-]\d{4})?\)/)?$`)
	// timeSyntax cuts a time into its date, its clock, AM or PM, and its zone.
	timeSyntax = regexp.MustCompile(`^(.*?\d)(?:(?:T|:|,? |,? AT )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?([AP]M))?` +
		` ?(Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]{2,5})?(?: \(?[A-Z ]+\)?)?)?$`)
	basicSyntax  = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)`)
	numberedDate = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4})$`)
	weekday      = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
	offsetSyntax = regexp.MustCompile(`^(?:UTC|GMT)?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?$`)

	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2/Jan/2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006",
	}
)

// parseTime reads the usual spellings of a time. zone may be nil. order is asked
// only about a date that could be read both ways.
func parseTime(text string, zone *time.Location, order func() DateOrder) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	if m := epochSyntax.FindStringSubmatch(strings.TrimSpace(text)); m != nil {
		// The digits after the tenth are a fraction of a second, whatever the unit.
		whole := min(len(m[1]), 10)
		return time.Unix(int64(number(m[1][:whole])), int64(number((m[1][whole:] + m[2] + "000000000")[:9]))).UTC(), nil
	}
	m := splitTime(text)
	if m == nil {
		return time.Time{}, errNotATime
	}
	date, dateErr := parseDate(m[1], order)
	clock, err := parseClock(cmp.Or(m[2], "0:00"), m[3])
	if err != nil || errors.Is(dateErr, errNotATime) {
		return time.Time{}, errNotATime
	}
	at, err := inZone(date.Add(clock), m[4], zone)
	if dateErr != nil && errors.Is(err, errNoZone) {
		return at, fileWideError(dateErr.Error() + ". It also " + err.Error())
	}
	return at, cmp.Or(dateErr, err)
}

func splitTime(text string) []string {
	const longest = 100
	if len(text) > longest {
		return nil
	}
	text = weekday.ReplaceAllString(strings.ToUpper(strings.Join(strings.Fields(text), " ")), "")
	return timeSyntax.FindStringSubmatch(basicSyntax.ReplaceAllString(text, "$1-$2-$3 $4:$5:$6"))
}

// number reads digits that a pattern has matched.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// orderShownBy returns the order that a date can only have, if it is so.
func orderShownBy(date string) DateOrder {
	switch m := numberedDate.FindStringSubmatch(date); {
	case m == nil:
	case number(m[3]) > 12:
		return MonthFirst
	case number(m[1]) > 12 || m[2] == ".":
		return DayFirst
	}
	return ""
}

func parseDate(date string, fileOrder func() DateOrder) (time.Time, error) {
	if m := numberedDate.FindStringSubmatch(date); m != nil {
		day, month, order := m[1], m[3], orderShownBy(date)
		if order == "" && number(day) != number(month) {
			if order = fileOrder(); order == "" {
				return time.Time{}, errNoOrder
			}
		}
		if order == MonthFirst {
			day, month = month, day
		}
		date = m[4] + "-" + month + "-" + day
	}
	for _, layout := range dateLayouts {
		if parsed, err := time.Parse(layout, date); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, errNotATime
}

func parseClock(clock, half string) (time.Duration, error) {
	layout := "15:04:05"
	if half != "" {
		layout = "3:04:05PM"
	}
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	parsed, err := time.Parse(layout, clock+half)
	return parsed.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), err
}

// ParseTimeZone reads a zone's name, such as Europe/Berlin, or an offset such as +01:00.
func ParseTimeZone(name string) (*time.Location, error) {
	if zone := fixedZone(strings.ToUpper(name)); zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return nil, invalidError(fmt.Sprintf("unknown time zone %q: use a name such as UTC or Europe/Berlin, or an offset such as +01:00", name))
	}
	return zone, nil
}

func fixedZone(name string) *time.Location {
	if name == "Z" || name == "UTC" || name == "GMT" {
		return time.UTC
	}
	m := offsetSyntax.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	return time.FixedZone("", number(m[1]+"60")*(60*number(m[2])+number(m[3])))
}

// inZone places what a clock showed in the zone that it names, or else in the one
// given. A name such as CST stands for several zones, so it only picks between the
// given one's summer and winter.
func inZone(shown time.Time, name string, given *time.Location) (time.Time, error) {
	if fixed := fixedZone(name); fixed != nil {
		name, given = "", fixed
	}
	if given == nil {
		return time.Time{}, errNoZone
	}
	var found time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := shown.Add(near).In(given).Zone()
		at := shown.Add(-time.Duration(offset) * time.Second).In(given)
		if actualName, actual := at.Zone(); actual != offset || name != "" && name != actualName {
			continue
		}
		if !found.IsZero() && !found.Equal(at) {
			return time.Time{}, errClockChange
		}
		found = at
	}
	switch {
	case !found.IsZero():
		return found, nil
	case name != "":
		return found, errNoZone
	}
	return found, errClockChange
}
