package sweep_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lethe/lethe/sweep"
)

type purgeFunc = func(context.Context, time.Time, int) (sweep.Purged, error)

func owner(class string, purge purgeFunc, tables ...string) sweep.Participant {
	return sweep.Participant{Class: class, Tables: tables, Purge: purge}
}

func idle(context.Context, time.Time, int) (sweep.Purged, error) { return sweep.Purged{}, nil }

func TestARun(t *testing.T) {
	f, registry := fixture{T: t}, newRegistry(t, 0)
	var calls []string
	add := func(class, table string, period time.Duration, batches int, err error) {
		f.must(registry.Register(owner(class, func(_ context.Context, cutoff time.Time, size int) (sweep.Purged, error) {
			calls, batches = append(calls, fmt.Sprint(table, " ", now.Sub(cutoff), " ", size)), batches-1
			return sweep.Purged{Deleted: 2, More: batches > 0}, err
		}, table), period))
	}
	first, second := errors.New("first"), errors.New("second")
	add("security", "z", sweep.Day, 2, nil)
	add("content", "kept", sweep.Never, 1, nil)
	add("security", "y", 2*sweep.Day, 5, first)
	add("audit", "x", sweep.Varies, 1, second)
	add("content", "w", sweep.Day, 1, nil)

	report, err := registry.Run(t.Context(), sweep.RunOptions{})
	if want := []string{"z 24h0m0s 500", "z 24h0m0s 500", "y 48h0m0s 500", "x 0s 500", "w 24h0m0s 500"}; !slices.Equal(calls, want) {
		t.Errorf("got the calls %q, want %q", calls, want)
	}
	wantError(t, err, "sweeping y: first", "sweeping x: second")
	if report.Purged != (sweep.Purged{Deleted: 10}) || len(report.Outcomes) != 4 || !errors.Is(report.Outcomes[1].Err, first) {
		t.Errorf("got %+v", report)
	}

	calls = nil
	f.run(registry, sweep.RunOptions{DryRun: true}, sweep.Purged{})
	f.run(registry, sweep.RunOptions{Class: "content", AsOf: now.Add(-time.Hour)}, sweep.Purged{Deleted: 2})
	if !slices.Equal(calls, []string{"w 25h0m0s 500"}) || !slices.Equal(registry.Classes(), []string{"security", "content", "audit"}) {
		t.Errorf("got the calls %q and the classes %q", calls, registry.Classes())
	}
	for want, options := range map[string]sweep.RunOptions{
		`class "contents"`: {Class: "contents"}, "in the future": {AsOf: now.Add(time.Hour)}, "negative": {Budget: -1},
	} {
		_, err = registry.Run(t.Context(), options)
		wantError(t, err, want)
	}
}

func TestTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{T: t}
		registry, err := sweep.New(sweep.Options{})
		f.must(err)
		endless := func(ctx context.Context, _ time.Time, _ int) (sweep.Purged, error) {
			select {
			case <-time.After(25 * time.Minute):
				return sweep.Purged{Deleted: 1, More: true}, nil
			case <-ctx.Done():
				return sweep.Purged{}, ctx.Err()
			}
		}
		f.must(registry.Register(owner("a", endless, "first"), sweep.Day))
		f.must(registry.Register(owner("a", endless, "second"), sweep.Day))
		start := time.Now()
		f.run(registry, sweep.RunOptions{Budget: time.Hour}, sweep.Purged{Deleted: 2, More: true})
		if took := time.Since(start); took != time.Hour {
			t.Errorf("the run took %s", took)
		}

		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
		defer cancel()
		if report, err := registry.Run(ctx, sweep.RunOptions{Budget: time.Hour}); !errors.Is(err, context.DeadlineExceeded) || report.Deleted != 1 {
			t.Errorf("an interrupted run gave %+v, %v", report, err)
		}
	})
}

func TestRegistration(t *testing.T) {
	for _, size := range []int{-1, 10_001} {
		_, err := sweep.New(sweep.Options{BatchSize: size})
		wantError(t, err, "from 1 to 10000")
	}
	f, registry, db := fixture{T: t}, newRegistry(t, 10_000), &sweep.Database{}
	f.must(registry.Register(owner("a", idle, "taken"), sweep.Day))
	for _, err := range []error{
		registry.Register(owner("b", idle, "free", "taken"), sweep.Never), registry.Register(owner("b", idle, "free", "free"), sweep.Day),
		registry.Exempt(`"taken"`, "why"), registry.GoesWith("taken", "parent"), registry.HandledBy("taken", "job"),
	} {
		wantError(t, err, "already claimed")
	}
	rule := sweep.Rule{Table: "free", Class: "a", EndsAt: []string{"at"}}
	wantError(t, registry.Register(db.Participant(rule), sweep.Varies), "cannot vary")
	wantError(t, registry.Register(db.Participant(rule), sweep.Day-time.Second), "minimum of 1d")
	wantError(t, registry.Register(db.Participant(rule), -sweep.Day), "minimum of 1d")
	rule.Unit = "days"
	for want, participant := range map[string]sweep.Participant{
		"must own a table": owner("a", idle), "no class": owner(" ", idle, "free"), "no purge function": owner("a", nil, "free"),
		"not a table's name": owner("a", idle, "a.b.c"), `unit "days"`: db.Participant(rule),
		"names no column": db.Participant(sweep.Rule{Table: "free", Class: "a"}),
	} {
		wantError(t, registry.Register(participant, sweep.Day), want)
	}
	f.must(registry.Exempt("free", "no failed claim has taken it"))
}
