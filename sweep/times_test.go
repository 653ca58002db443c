package sweep_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/sweep"
)

// values are sorted by how they must be read.
type values struct{ before, notBefore, unset, unreadable []any }

// judge tells the four apart by sweeping twice: an unset value goes by its fallback.
func (f fixture) judge(columnType string, unit sweep.Unit, v values) {
	f.Helper()
	f.exec(`DROP TABLE IF EXISTS t; CREATE TABLE t (name text, at ` + columnType + `, created timestamp DEFAULT ` + old + `)`)
	var names [4]string
	for i, group := range [][]any{v.before, v.unset, v.notBefore, v.unreadable} {
		for _, value := range group {
			name := strings.ReplaceAll(fmt.Sprintf("<%v>", value), " ", "_")
			f.exec(`INSERT INTO t (name, at) VALUES ($1, $2) -- prepared for `+columnType, name, value)
			names[i] += " " + name
		}
	}
	rule := sweep.Rule{Table: "t", EndsAt: []string{"at"}, Unit: unit}
	for i, deleted := range []int{len(v.before), len(v.unset)} {
		registry := f.registry(100, rule)
		dry, err := registry.Run(f.Context(), sweep.RunOptions{DryRun: true})
		f.must(err)
		report, err := registry.Run(f.Context(), sweep.RunOptions{})
		f.must(err)
		f.want(`SELECT name FROM t`, strings.Join(names[i+1:], ""))
		want := sweep.Purged{Deleted: int64(deleted), Skipped: int64(len(v.unreadable)), Unreadable: int64(len(v.unreadable))}
		if report.Purged != want || dry.Purged != want {
			f.Fatalf("%s: got %+v, and %+v in a dry run; want %+v", columnType, report.Purged, dry.Purged, want)
		}
		rule.OrElse = "created"
	}
}

func TestText(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.judge("text", "", values{
			before: []any{
				"2026-03-01 12:00:00", "2026-03-01T12:00:00Z", "2026-03-01 12:00:00.499999", "2026-03-01T12:00:00.499999999Z",
				"2026-03-01", "2026-03-01T12:00", "2026-03-01T12:00Z", "2024-02-29 23:59:59.9999", "2025-11-30 10:00:00", "2025-12-31 10:00:00", "1960-01-01 00:00:00", " 2026-01-01 ",
				"2026-03-01T14:00:00+02:00", "2026-03-01 14:00:00.25+02", "2026-03-01T17:30:00+0530", "2026-03-01 08:30:00-03:30",
				"2026-03-01 12:00:00 UTC", "2026-03-01 13:00:00 +0100", "2026-03-01 13:00:00.123 +01:00",
				"2026-03-01 13:00:00.4 +0100 CET m=+0.001", "2026-03-01 12:00:00 +0000 UTC", "2026-03-01 09:00:00 -0300 -03",
			},
			notBefore: []any{
				"2026-03-01 12:00:00.5", "2026-03-01T12:00:00.500000Z", "2026-03-01 12:00:01", "2026-03-02", "9999-12-31 23:59:59",
				"2026-03-01T07:00:01-05:00", "2026-03-01 08:30:01-03:30", "2026-03-01 11:30:01-00:30", "2026-03-01 14:00:00.5+02",
				"2026-03-01 04:00:01 -0800 PST m=+12.5",
			},
			unset: []any{
				nil, "", "0", "0001-01-01T00:00:00Z", "0001-01-01 00:00:00 +0000 UTC", "0000-00-00 00:00:00",
				"1970-01-01T00:00:00Z", "1969-12-31 19:00:00 -0500 EST",
			},
			unreadable: []any{
				"soon", "now", "12:30", "2025", "1700000000", "2460000.5", "01/02/2024", "2025-02-29", "2025-04-31 10:00:00", "2025-02-29 10:00:00", "2025-02-30 10:00:00",
				"2025-13-01", "2025-01-00", "2025-01-01 25:00:00", "2025-01-01 10:00:00 PST", "2025-01-01 10:00:00+2", "2025-01-01x",
				"2025-01-01 10:00:00 PM", "Mon, 02 Jan 2006 15:04:05 GMT", "２０２５-01-01", "-1",
			},
		})
	})
}

func TestNumbers(t *testing.T) {
	onBoth(t, func(f fixture) {
		second, unset := cutoff.Unix(), []any{nil, 0}
		f.judge("bigint", sweep.Seconds, values{[]any{1, second}, []any{second + 1}, unset, []any{-1, cutoff.UnixMilli()}})
		for unit, at := range map[sweep.Unit]int64{
			sweep.Milliseconds: cutoff.UnixMilli(), sweep.Microseconds: cutoff.UnixMicro(), sweep.Nanoseconds: cutoff.UnixNano(),
		} {
			// The unreadable ones are in a coarser unit, and have not ended yet.
			f.judge("bigint", unit, values{[]any{at - 1}, []any{at, at + 1}, unset, []any{now.Unix(), at/1000 + 1}})
		}
		f.judge("double precision", sweep.Seconds, values{[]any{float64(second) + 0.25}, []any{float64(second) + 0.5}, unset, nil})
		f.judge("text", sweep.Seconds, values{
			[]any{strconv.FormatInt(second, 10), "1700000000.5", "2026-01-01"}, []any{strconv.FormatInt(second+1, 10), "2027-01-01"},
			[]any{nil, "", "0", "0.0"}, []any{"17e8", "1.2.3", "12 days"},
		})
	})
}

func TestSQLiteValuesOfAnyType(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	east := time.FixedZone("IST", 19800)
	f.judge("datetime", "", values{
		[]any{cutoff.Add(-time.Microsecond).In(east)}, []any{cutoff.In(east), time.Now().AddDate(5, 0, 0)},
		[]any{time.Time{}, 0}, []any{1700000000, 2460000.5, []byte{1, 2}},
	})
	f.judge("datetime", sweep.Milliseconds, values{before: []any{1700000000000, "2026-01-01 00:00:00", []byte("2026-01-01 00:00:00")}})
}

func TestPostgresTypes(t *testing.T) {
	t.Parallel()
	// The session's zone must not matter.
	f := newFixture(t, testdb.Postgres(t)+"&timezone=Pacific/Auckland")
	f.exec(`CREATE DOMAIN moment AS timestamptz`)
	for _, kind := range []string{"timestamptz", "timestamp", "moment"} {
		f.judge(kind, "", values{
			before: []any{cutoff.Add(-time.Microsecond)}, notBefore: []any{cutoff, "infinity"},
			unset: []any{nil, time.Time{}, time.Unix(0, 0).UTC()},
		})
	}
	f.judge("date", "", values{before: []any{"2026-03-01"}, notBefore: []any{"2026-03-02"}, unset: []any{nil}})
	f.judge("char(40)", "", values{before: []any{"2026-03-01T12:00:00Z"}, unset: []any{""}})
	f.judge("integer", sweep.Milliseconds, values{before: []any{5}, unreadable: []any{now.Unix()}})
	f.judge("numeric", sweep.Seconds, values{before: []any{"1700000000.5"}, unreadable: []any{"NaN"}})

	f.exec(`CREATE TABLE typed (number bigint, flag boolean)`)
	for column, want := range map[string]string{"number": "must state their unit", "flag": "holds no time"} {
		_, err := f.registry(1, endsAt("typed", column)).Run(t.Context(), sweep.RunOptions{})
		wantError(t, err, want)
	}
}

func TestTextAgreesWithGo(t *testing.T) {
	layouts := []string{time.RFC3339Nano, "2006-01-02 15:04:05.999999999-07:00", "2006-01-02 15:04:05.999999 -0700 MST", "2006-01-02T15:04:05.000000Z0700"}
	moments := rapid.Custom(func(t *rapid.T) time.Time {
		unit := rapid.SampledFrom([]time.Duration{time.Microsecond, time.Millisecond, time.Minute, sweep.Day}).Draw(t, "unit")
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarters"))
		return cutoff.Add(unit * time.Duration(rapid.IntRange(-2000, 2000).Draw(t, "distance"))).In(zone)
	})
	var v values
	for seed := range 150 {
		moment, group := moments.Example(seed), &v.notBefore
		if moment.Before(cutoff) {
			group = &v.before
		}
		*group = append(*group, moment.Format(layouts[seed%len(layouts)]))
	}
	onBoth(t, func(f fixture) { f.judge("text", "", v) })
}
