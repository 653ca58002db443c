package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// Tables describes every table of the database.
func (s *Store) Tables(ctx context.Context) ([]model.Table, error) {
	described, err := s.db.LiveTables(ctx)
	if err != nil {
		return nil, err
	}
	declarations, err := s.db.Declarations(ctx)
	tables := make([]model.Table, len(described))
	for i, live := range described {
		tables[i] = sqlstore.OwnTables[live.Name]
		for _, d := range declarations {
			if d.HasTable(live.Name) {
				tables[i] = d.Describe(live)
			}
		}
		tables[i].Name = live.Name
	}
	slices.SortFunc(tables, func(a, b model.Table) int { return cmp.Compare(a.Name, b.Name) })
	return tables, err
}
