// Package lethetest gives a test a store in one line, and guards for programs
// that keep their state in Lethe. Each guard finds what to check by itself, so a new
// type, table or column is covered on the day it is added.
//
//	func TestLethe(t *testing.T) {
//		projections := lethetest.Projections(members)
//		lethetest.CheckTypes(t)
//		lethetest.CheckTables(t, lethetest.New(t, projections).Store)
//		lethetest.CheckReplay(t, func(f *lethetest.Fixture) {
//			f.Append(Joined.New(Member{ID: "m1", Name: "Ana Silva"}))
//		}, projections)
//	}
package lethetest

import (
	"cmp"
	"reflect"
	"testing"
	"time"

	"github.com/lethe/lethe"
)

// Option adjusts the store of [New], [CheckTypes] or [CheckReplay].
type Option func(*config)

type config struct {
	lethe.Options
	log     string
	samples map[sampleKey]reflect.Value
}

type sampleKey struct {
	action string
	reflect.Type
}

// Database names a postgres:// URL or a SQLite file that holds no store yet. The
// default is SQLite in the test's temporary directory.
func Database(database string) Option { return func(c *config) { c.Database = database } }

// Projections adds projections, in order.
func Projections(projections ...lethe.Projection) Option {
	return func(c *config) { c.Projections = append(c.Projections, projections...) }
}

// Listeners adds listeners.
func Listeners(listeners ...lethe.Listener) Option {
	return func(c *config) { c.Listeners = append(c.Listeners, listeners...) }
}

// LogName names the fixture's log. The default is the first log that a projection
// names, or else "test".
func LogName(name string) Option { return func(c *config) { c.log = name } }

// Sample is what the guards append for a type in place of a value filled by
// reflection, for when that would not be valid. Give every tagged field a value
// that no other field has.
func Sample[T any](eventType *lethe.Type[T], value T) Option {
	return func(c *config) {
		c.samples[sampleKey{eventType.Action(), reflect.TypeFor[T]()}] = reflect.ValueOf(&value).Elem()
	}
}

func configure(options []Option) config {
	c := config{samples: map[sampleKey]reflect.Value{}}
	for _, option := range options {
		option(&c)
	}
	for _, projection := range c.Projections {
		c.log = cmp.Or(c.log, projection.Log)
	}
	c.log = cmp.Or(c.log, "test")
	return c
}

// Fixture is a test's store, with one log made. Its methods fail the test on an
// error, so call them from the test's own goroutine.
type Fixture struct {
	Store *lethe.Store
	Log   *lethe.Log
	Clock *Clock
	t     testing.TB
}

// New opens a new store, which is closed when the test ends.
func New(t testing.TB, options ...Option) *Fixture {
	t.Helper()
	return open(t, configure(options))
}

func open(t testing.TB, c config) *Fixture {
	t.Helper()
	f := &Fixture{t: t, Clock: &Clock{now: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)}}
	c.Dir, c.Now = t.TempDir(), f.Clock.Now
	var err error
	f.Store, err = lethe.Open(t.Context(), c.Options)
	f.must("open the store", err)
	t.Cleanup(func() {
		if err := f.Store.Close(); err != nil {
			t.Errorf("close the store: %v", err)
		}
	})
	f.Log, err = f.Store.CreateLog(t.Context(), c.log)
	f.must("create the log", err)
	return f
}

func (f *Fixture) must(what string, err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%s: %v", what, err)
	}
}

// Append appends events to the fixture's log.
func (f *Fixture) Append(events ...lethe.Event) lethe.Appended {
	f.t.Helper()
	appended, err := f.Log.Append(f.t.Context(), events...)
	f.must("append", err)
	return appended
}

// Erase erases from the fixture's log the person that an alias or a subject id names.
func (f *Fixture) Erase(name string) lethe.Receipt {
	f.t.Helper()
	receipt, err := f.Log.Erase(f.t.Context(), lethe.Who{Names: []string{name}}, "")
	f.must("erase", err)
	return receipt
}

// Prune moves every event appended so far from the fixture's log to the archive. It
// changes the retention period and back, which the log records, and moves the clock
// on by three days.
func (f *Fixture) Prune() lethe.Pruned {
	f.t.Helper()
	return f.prune(f.Log)
}

func (f *Fixture) prune(log *lethe.Log) lethe.Pruned {
	f.t.Helper()
	ctx := f.t.Context()
	before, err := log.Retention(ctx)
	f.must("read the retention policy", err)
	// A prune leaves the checkpoint's last event, so let that be a change of policy.
	short := before
	if short.Keep = lethe.Day; before.Keep == lethe.Day {
		short.Keep = 2 * lethe.Day
	}
	f.must("set the retention policy", log.SetRetention(ctx, short))
	f.Clock.Advance(time.Duration(3 * lethe.Day))
	_, err = log.Checkpoint(ctx)
	f.must("checkpoint", err)
	pruned, err := log.Prune(ctx, lethe.PruneOptions{})
	f.must("prune", err)
	f.must("restore the retention policy", log.SetRetention(ctx, before))
	return pruned
}
