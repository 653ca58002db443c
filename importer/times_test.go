package importer

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

func TestSpellingsOfATime(t *testing.T) {
	berlin, err := ParseTimeZone("Europe/Berlin")
	testkit.Check(t, err)
	unknown := func() DateOrder { return "" }
	want := time.Date(2026, time.March, 14, 13, 30, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-14T13:30:00Z", "2026-03-14t13:30:00z", " 2026-03-14 13:30:00 UTC ", "2026-03-14T19:00:00+0530", "2026-03-14 08:30:00-05",
		"2026-03-14 13:30:00.000 +0000 UTC", "2026-03-14T13:30Z", "2026-03-14 14:30:00,000", "2026/03/14 14:30", "20260314T133000Z",
		"14/03/2026 14:30", "3/14/2026 2:30:00 PM", "3/14/2026, 2:30\u202fpm", "14.03.2026 14:30 CET", "14 March 2026 14:30", "14-Mar-2026 14:30",
		"Mar 14, 2026, 7:30:00 AM GMT-6", "Sat, 14 Mar 2026 13:30:00 GMT", "14/Mar/2026:06:30:00 -0700",
		"Sat Mar 14 2026 14:30:00 GMT+0100 (Central European Standard Time)",
		"1773495000", "1773495000.0", "1773495000000", "1773495000000000", "1773495000000000000", "/Date(1773495000000)/",
	} {
		if got, err := parseTime(text, berlin, unknown); err != nil || !got.Equal(want) {
			t.Errorf("%q gave %v and %v", text, got, err)
		}
	}
	for text, want := range map[string]error{
		"03/04/2026 10:00Z": errNoOrder, "2026-03-14 10:00 CST": errNoZone,
		"2026-03-29 02:30": errClockChange, "2026-10-25 02:30": errClockChange, "2026-10-25 02:30 CEST": nil,
		"04/04/2026": nil, "03.04.2026": nil, "2026-02-30": errNotATime, "13/13/2026": errNotATime, "3/14/26": errNotATime,
		"1.77349E+12": errNotATime, "46095.5": errNotATime, "2026-03-14 25:00": errNotATime, "2026-03-14 14:30 PM": errNotATime,
	} {
		if _, err := parseTime(text, berlin, unknown); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", text, err, want)
		}
	}
}

func TestAmbiguousTimesAreSettledByTheFileOrByAnOption(t *testing.T) {
	for _, test := range []struct {
		options  Options
		dates    []string
		want     string
		rejected []string
	}{
		{Options{}, []string{"03/04/2026 0:00Z", "25/04/2026 0:00Z"}, "2026-04-03 2026-04-25", nil},
		{Options{}, []string{"03/04/2026 0:00Z", "04/25/2026 0:00Z"}, "2026-03-04 2026-04-25", nil},
		{Options{DateOrder: DayFirst, TimeZone: time.UTC}, []string{"03/04/2026"}, "2026-04-03", nil},
		{Options{}, []string{"03/04/2026 0:00Z", "05/04/2026 0:00Z"}, "", []string{"f:2: time: " + errNoOrder.Error() + " (2 records)"}},
		{Options{}, []string{"03/04/2026 0:00Z", "04/25/2026 0:00Z", "26/04/2026 0:00Z"}, "2026-04-25 2026-04-26", []string{"f:2: time: " + errNoOrder.Error()}},
		{Options{}, []string{"2026-04-03 10:00"}, "", []string{"f:2: time: " + errNoZone.Error()}},
	} {
		got := collectWith(t, test.options, "action,time\na,"+strings.Join(test.dates, "\na,"))
		var days []string
		for _, event := range got.events {
			days = append(days, gjson.Get(event, "time").Str[:len(time.DateOnly)])
		}
		if strings.Join(days, " ") != test.want || !slices.Equal(got.rejected, test.rejected) {
			t.Errorf("%q gave %q and %q", test.dates, days, got.rejected)
		}
	}
}
