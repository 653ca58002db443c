// A type stays registered for the life of the program, so the broken ones have a
// test program of their own.
package brokentypes_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

// masked loses its value when it is written.
type masked string

func (masked) MarshalText() ([]byte, error) { return []byte("***"), nil }

// strict does not take the null that an erasure leaves.
type strict struct{ json string }

func (s strict) MarshalJSON() ([]byte, error) { return []byte(s.json), nil }

func (s *strict) UnmarshalJSON(text []byte) error {
	if s.json = string(text); s.json == "null" {
		return errors.New("a value is required")
	}
	return nil
}

// iban has a format that no filled value fits.
type iban string

func (i iban) MarshalText() ([]byte, error) {
	if len(i) < 2 || i[:2] != "PT" {
		return nil, errors.New("not an IBAN")
	}
	return []byte(i), nil
}

type (
	lossy struct {
		Card masked `pii:"true"`
	}
	unerasable struct {
		Phone strict `pii:"true"`
	}
	repeated struct {
		Name  string `pii:"true"`
		Title string
	}
	hidden struct {
		Note struct{ _ string } `pii:"true"`
	}
	payment struct {
		Account iban `pii:"true"`
	}
)

var (
	_        = lethe.MustRegister[hidden]("hidden", lethe.OwnedByStream())
	_        = lethe.MustRegister[lossy]("lossy", lethe.OwnedByStream())
	repeats  = lethe.MustRegister[repeated]("repeated", lethe.OwnedByStream())
	sampled  = lethe.MustRegister[payment]("sampled", lethe.OwnedByStream())
	_        = lethe.MustRegister[unerasable]("unerasable", lethe.OwnedByStream())
	_        = lethe.MustRegister[payment]("unsampled", lethe.OwnedByStream())
	failures = []string{
		`"hidden" version 1: hidden.Note is tagged and empty.*lethetest.Sample`,
		`"lossy" version 1: lossy.Card was appended as Planted\w+ and reads back as \*\*\*`,
		`"repeated" version 1: repeated.Name is tagged, and its value is in the record in the clear`,
		`"unerasable" version 1: unerasable.Phone cannot be read back.*UnmarshalJSON must take that`,
		`"unsampled" version 1: .*payment cannot be appended.*lethetest.Sample`,
	}
)

type guarded struct {
	testing.TB
	reports []string
}

func (g *guarded) Errorf(format string, args ...any) {
	g.reports = append(g.reports, fmt.Sprintf(format, args...))
}

func TestEachBrokenTypeIsNamed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		g := &guarded{TB: t}
		lethetest.CheckTypes(g, lethetest.Database(database),
			lethetest.Sample(repeats, repeated{Name: "Ana Silva", Title: "Welcome, ana silva"}),
			lethetest.Sample(sampled, payment{Account: "PT50000201231234567890154"}))
		if !slices.EqualFunc(failures, g.reports, func(want, got string) bool { return regexp.MustCompile(want).MatchString(got) }) {
			t.Errorf("got %q, want %q", g.reports, failures)
		}
	})
}
