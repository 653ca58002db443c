// Package mended keeps each rule, with the real library.
package mended

import (
	"context"
	"maps"
	"slices"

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
	for _, label := range slices.Sorted(maps.Values(event.Value.Labels)) {
		_ = tables.Exec("UPDATE visits SET label = $1, at = $2", label, event.RecordedAt)
	}
	if _, err := visited.Decode(event.StoredEvent); err != nil || event.IsRedacted("Labels") {
		return err
	}
	return tables.Exec("INSERT INTO visits VALUES ($1, $2)", ulid.MustParse(event.ID).String(), event.RecordedAt)
}
