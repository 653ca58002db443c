package model_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/model"
)

func TestParsePeriod(t *testing.T) {
	for text, want := range map[string]string{
		"none": "none", "90d": "90d", "2w": "14d", "365d": "1y", "200y": "200y", "36h": "36h", "120m": "2h", "61s": "61s",
	} {
		if got, err := model.ParsePeriod(text); err != nil || got.String() != want {
			t.Errorf("%s reads as %v, %v; want %s", text, got, err, want)
		}
	}
	if got, _ := model.ParsePeriod("1y"); time.Duration(got) != 365*24*time.Hour {
		t.Errorf("a year is %v", time.Duration(got))
	}
	for _, text := range []string{"", "d", "90", "0d", "-1d", "1.5d", "1 d", "1D", "1mo", "201y", "9223372036854775807s"} {
		if got, err := model.ParsePeriod(text); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%q reads as %v, %v", text, got, err)
		}
	}
}

func FuzzPeriod(f *testing.F) {
	for _, text := range []string{"none", "12w", "6307200000s", "+1d", "99999999999999999999y"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var period, again model.Period
		if period.UnmarshalText([]byte(text)) != nil {
			return
		}
		written, _ := period.MarshalText()
		if err := again.UnmarshalText(written); err != nil || again != period || period < 0 || period > model.MaxPeriod {
			t.Errorf("%q reads as %d, and again as %d, %v", text, period, again, err)
		}
	})
}

func TestRetentionCheck(t *testing.T) {
	second := model.Period(time.Second)
	for period, ok := range map[model.Period]bool{
		0: true, model.Day: true, model.MaxPeriod: true,
		-model.Day: false, model.Day - second: false, model.Day + 1: false, model.MaxPeriod + second: false,
	} {
		for _, policy := range []model.Retention{{Keep: period}, {LateWindow: period}} {
			if err := policy.Check(); (err == nil) != ok || !ok && !errors.Is(err, model.ErrInvalid) {
				t.Errorf("%+v gives %v", policy, err)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for _, test := range []struct {
		err, is error
		text    string
	}{
		{model.Invalidf("no %d", 1), model.ErrInvalid, "no 1"},
		{&model.EventError{Item: 2, Field: "time", Problem: "is bad"}, model.ErrInvalid, "event 2: time: is bad"},
		{model.EventFault(3, "is gone"), model.ErrDamaged, "event 3: is gone"},
		{model.EventFault(0, "no head"), model.ErrDamaged, "no head"},
		{model.FileFault("a/b", "is gone"), model.ErrDamaged, "archive file a/b: is gone"},
		{&model.UnknownCommitError{Err: io.EOF}, io.EOF, "the outcome of the commit is unknown: EOF"},
	} {
		if test.err.Error() != test.text || !errors.Is(test.err, test.is) || errors.Is(test.err, model.ErrClosed) {
			t.Errorf("%q, want %q matching %q alone", test.err, test.text, test.is)
		}
	}
}
