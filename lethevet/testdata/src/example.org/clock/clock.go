package clock

import (
	"time"

	"github.com/lethe/lethe"
)

func broken(tables lethe.Tables, event lethe.StoredEvent) error {
	<-time.NewTimer(time.Second).C   // want `the clock: clock.broken → time.NewTimer;`
	_ = time.Since(event.RecordedAt) // want `the clock: clock.broken → time.Since;`
	return tables.Exec("", stamp())  // want `projection reaches the clock: clock.broken → clock.stamp → clock.today → time.Now \(clock.go:\d+\); use the event's Time`
}

func stamp() string    { return today().String() }
func today() time.Time { return time.Now().Truncate(24 * time.Hour) }

func mended(tables lethe.Tables, event lethe.StoredEvent) error {
	return tables.Exec("", event.RecordedAt.Truncate(24*time.Hour).String())
}

// The mistake is reported where it is, and not again at each caller.
func caller(tables lethe.Tables, event lethe.StoredEvent) error { return broken(tables, event) }

var _ = lethe.Handler{Apply: caller}

type (
	v1 struct{ At time.Time }
	v2 struct{ Year int }
)

var (
	older *lethe.Type[v1]
	newer *lethe.Type[v2]

	_ = lethe.Upgrade(older, newer, func(v1) v2 { return v2{time.Now().Year()} }) // want `lethe.Upgrade → time.Now`
	_ = lethe.Upgrade(older, newer, convert)                                      // want `lethe.Upgrade → clock.convert → clock.today`
	_ = lethe.Upgrade(older, newer, func(old v1) v2 { return v2{old.At.Year()} })
)

func convert(v1) v2 { return v2{today().Year()} }

// The time of an append may come from the clock, because the event then holds it.
func command() v1 { return v1{At: time.Now()} }

var _ = lethe.On(older, func(tables lethe.Tables, event lethe.Typed[v1]) error {
	return tables.Exec("", event.Value.At)
})

func allowed(tables lethe.Tables) {
	start := time.Now() //lethevet:allow it is only measured
	//lethevet:allow it is only measured
	println(time.Since(start))
	println(time.Until(start)) // want `time.Until`
	println(time.Since(start)) //lethevet:allow // want `needs a reason` `time.Since`
}
