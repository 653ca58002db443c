package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Times are read by the database, in the statement that deletes. So a row is judged
// as it is at that moment, and no row travels to the application.

// A reading is three SQL conditions on a value, of which at most one holds. None
// holds for a time that is not before the cutoff.
type reading struct{ unset, before, unreadable string }

// A timeColumn reads text only if told to. Otherwise, on SQLite, text is unreadable.
type timeColumn func(cutoff time.Time, withText bool) reading

func either(condition string, then, otherwise reading) reading {
	pick := func(a, b string) string { return "CASE WHEN " + condition + " THEN " + a + " ELSE " + b + " END" }
	return reading{pick(then.unset, otherwise.unset), pick(then.before, otherwise.before), pick(then.unreadable, otherwise.unreadable)}
}

func (s session) timeColumn(c column, unit Unit) (timeColumn, error) {
	value := c.sql()
	integer := slices.Contains([]string{"int2", "int4", "int8"}, c.kind)
	switch {
	case !s.postgres:
		return func(cutoff time.Time, withText bool) reading {
			otherwise := reading{value + " IS NULL", never, value + " IS NOT NULL"}
			if withText {
				otherwise = s.readText(value, unit, cutoff)
			}
			// Whatever is declared, each value has its own type. Numbers sort before text.
			return either("+"+value+" < ''", readNumber("+"+value, unit, cutoff, false), otherwise)
		}, nil
	case s.isText(c):
		return func(cutoff time.Time, _ bool) reading { return s.readText(value, unit, cutoff) }, nil
	case c.kind == "timestamptz":
		return func(cutoff time.Time, _ bool) reading { return readTimestamp(value, "timestamptz", cutoff) }, nil
	case c.kind == "timestamp" || c.kind == "date":
		return func(cutoff time.Time, _ bool) reading { return readTimestamp(value, "timestamp", cutoff) }, nil
	case !integer && !slices.Contains([]string{"numeric", "float4", "float8"}, c.kind):
		return nil, fmt.Errorf("column %q is of type %s, which holds no time", c.name, c.kind)
	case unit == "":
		return nil, fmt.Errorf("column %q holds numbers, so the rule must state their unit", c.name)
	}
	return func(cutoff time.Time, _ bool) reading { return readNumber(value, unit, cutoff, integer) }, nil
}

// readTimestamp takes as unset both zeros: that of Unix, and Go's in the year 1.
func readTimestamp(value, kind string, cutoff time.Time) reading {
	literal := func(t time.Time) string { return kind + t.Format(" '2006-01-02 15:04:05.999999+00'") }
	epoch, yearTwo := literal(time.Unix(0, 0).UTC()), literal(time.Time{}.AddDate(1, 0, 0))
	return reading{
		unset:      anyOf(value+" IS NULL", value+" = "+epoch, value+" < "+yearTwo),
		before:     allOf(value+" < "+literal(cutoff), value+" >= "+yearTwo, value+" <> "+epoch),
		unreadable: never,
	}
}

var unitNanoseconds = map[Unit]int64{Seconds: 1e9, Milliseconds: 1e6, Microseconds: 1e3, Nanoseconds: 1}

// Seconds since 1970.
const (
	year2001  = 1_000_000_000
	year2100  = 4_102_444_800
	year10000 = 253_402_300_800
)

func readNumber(value string, unit Unit, cutoff time.Time, integer bool) reading {
	unset := anyOf(value+" IS NULL", value+" = 0")
	size, stated := unitNanoseconds[unit]
	if !stated {
		return reading{unset, never, value + " <> 0"}
	}
	// A present time in a coarser unit would pass for one in 1970, and its row would go.
	var coarser []string
	for perSecond := int64(1); perSecond < 1e9/size; perSecond *= 1000 {
		coarser = append(coarser, fmt.Sprintf("%s BETWEEN %d AND %d", value, year2001*perSecond, year2100*perSecond))
	}
	whole, part := cutoff.Unix()*(1e9/size)+int64(cutoff.Nanosecond())/size, int64(cutoff.Nanosecond())%size
	limit := strconv.FormatInt(whole, 10)
	if part > 0 && integer {
		limit = strconv.FormatInt(whole+1, 10) // a fraction would keep PostgreSQL from using an index
	} else if part > 0 {
		limit += fmt.Sprintf(".%09d", part*(1e9/size))
	}
	tooLate := fmt.Sprintf("%s >= %d%s", value, year10000, strconv.FormatInt(1e9/size, 10)[1:])
	return reading{
		unset:      unset,
		before:     allOf(value+" < "+limit, value+" > 0", "NOT "+anyOf(coarser...)),
		unreadable: anyOf(value+" < 0", tooLate, anyOf(coarser...)),
	}
}

func (s session) readText(column string, unit Unit, cutoff time.Time) reading {
	text := "trim(CAST(" + column + " AS text))"
	at := s.microseconds(text)
	empty := anyOf(column+" IS NULL", text+" IN ('', '0')", s.like(text, "000[01]-[01][0-9]-*"))
	written := reading{
		unset:      anyOf(empty, at+" = 0"),
		before:     "nullif(" + at + ", 0) < " + strconv.FormatInt(cutoff.UnixMicro(), 10),
		unreadable: allOf("NOT "+empty, at+" IS NULL"),
	}
	written = s.withShortcut(column, cutoff, written)
	if unit == "" {
		return written
	}
	digits := s.choose(text+` ~ '^[0-9]{1,30}([.][0-9]{1,30})?$'`,
		allOf(s.like(text, "[0-9]*"), "NOT "+s.like(text, "*[^0-9.]*"), "NOT "+s.like(text, "*.*.*")))
	return either(digits, readNumber("CAST("+text+" AS numeric)", unit, cutoff, false), written)
}

const (
	dayOfEveryYear = `(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31`
	// SQLite reads the 31st of any month.
	sqliteIsDate = `(substr(@, 9, 2) < '29' OR date(substr(@, 1, 10), '+0 days') = substr(@, 1, 10))`
)

// withShortcut judges by its date alone a time that is in a common form, and so far
// from the cutoff that its zone cannot matter. That is several times faster.
func (s session) withShortcut(column string, cutoff time.Time, exact reading) reading {
	common := s.choose(
		column+` ~ '^2[0-9]{3}-(`+dayOfEveryYear+`)[T ]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][01][0-9]:[0-5][0-9])?$'`,
		allOf(column+` GLOB '2???-??-??[T ]??:??:??*'`, strings.ReplaceAll(sqliteIsDate, "@", column), "unixepoch("+column+") IS NOT NULL"))
	text := s.choose(column+`::text COLLATE "C"`, "CAST("+column+" AS text)")
	early, late := text+cutoff.Add(-2*Day).Format(" < '2006-01-02'"), text+cutoff.Add(2*Day).Format(" >= '2006-01-02'")
	return either(allOf(anyOf(early, late), common), reading{never, early, never}, exact)
}

// like matches a pattern of * and [].
func (s session) like(text, pattern string) string {
	return s.choose(text+" SIMILAR TO '"+strings.ReplaceAll(pattern, "*", "%")+"'", text+" GLOB '"+pattern+"'")
}

// The first 19 characters of a time, as seconds since 1970. Both databases would also
// read what is no date, such as "now" or "12:30", and PostgreSQL fails the whole
// statement on what it cannot read. So the form is checked first.
const (
	postgresClock = `CASE WHEN substr(@, 1, 19) ~ '^[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]|Z)?)?$'
		THEN CASE WHEN to_char((substr(@, 1, 8) || '01')::date + (substr(@, 9, 2)::int - 1), 'MM') = substr(@, 6, 2)
		THEN extract(epoch FROM substr(@, 1, 19)::timestamp)::bigint END END`
	sqliteClock = `CASE WHEN @ GLOB '[1-9]???-??-??*' AND ` + sqliteIsDate + `
		THEN unixepoch(substr(@, 1, 19)) END`

	postgresFraction = `coalesce(substring(@ FROM '^.{19}([.][0-9]{1,6})')::numeric * 1000000, 0)`
	sqliteFraction   = `CASE substr(@, 20, 1) WHEN '.' THEN CAST(substr(@, 20, 7) * 1000000 + 0.5 AS integer) ELSE 0 END`
)

// microseconds reads a time that is written as text, or is NULL.
func (s session) microseconds(text string) string {
	// What follows the seconds, such as Z, +02, +02:00, or Go's "+0200 CEST m=+0.1".
	const zone = `replace(ltrim(ltrim(substr(@, 20), '.0123456789')), ':', '')`
	offset := `CASE WHEN ` + zone + ` IN ('', 'Z', 'z', 'UTC', 'GMT') THEN 0
		WHEN ` + anyOf(s.like(zone, "[-+][01][0-9]"), s.like(zone+` || ' '`, "[-+][01][0-9][0-5][0-9] *")) + `
		THEN CAST(substr(` + zone + `, 1, 3) AS integer) * 3600 +
		  CAST(substr(` + zone + `, 1, 1) || substr(` + zone + ` || '00', 4, 2) AS integer) * 60 END`
	return strings.ReplaceAll("(("+s.choose(postgresClock, sqliteClock)+" - "+offset+") * 1000000 + "+s.choose(postgresFraction, sqliteFraction)+")", "@", text)
}
