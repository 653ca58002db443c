// Package broken breaks each rule, with the real library.
package broken

import (
	"context"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
)

type visit struct {
	Labels map[string]string `pii:"false"`
}

var (
	visited = lethe.MustRegister[visit]("visited")
	_       = lethe.On(visited, apply)
	_       = lethe.Listen(visited, greet)
)

func greet(context.Context, lethe.Typed[visit]) {}

func apply(tables lethe.Tables, event lethe.Typed[visit]) error {
	for _, label := range event.Value.Labels {
		_ = tables.Exec("UPDATE visits SET label = $1, at = now()", label)
	}
	greet(context.Background(), event)
	return tables.Exec("INSERT INTO visits VALUES ($1, $2)", ulid.Make().String(), time.Now())
}
