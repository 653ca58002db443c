package listener

import (
	"context"

	"github.com/lethe/lethe"
)

type joined struct{ Name string }

var (
	event   *lethe.Type[joined]
	welcome = lethe.Listen(event, greet)
	audit   = lethe.Listener{Notify: record}
)

func greet(_ context.Context, e lethe.Typed[joined]) { println(title(e.Value)) }
func record(context.Context, lethe.StoredEvent)      {}
func title(j joined) string                          { return "Dear " + j.Name }
func announce(e lethe.Typed[joined])                 { greet(context.Background(), e) }

var broken = lethe.On(event, func(tables lethe.Tables, e lethe.Typed[joined]) error {
	announce(e)                           // want `reaches a listener: handler → listener.announce → listener.greet`
	record(context.TODO(), e.StoredEvent) // want `handler → listener.record`
	return nil
})

func wrapped(l lethe.Listener) lethe.Handler {
	return lethe.Handler{Apply: func(_ lethe.Tables, e lethe.StoredEvent) error {
		l.Notify(context.TODO(), e) // want `reaches a listener: handler → Notify`
		return nil
	}}
}

// A projection may share a helper with a listener.
var mended = lethe.On(event, func(tables lethe.Tables, e lethe.Typed[joined]) error {
	return tables.Exec("", title(e.Value))
})
