package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
)

// ExportPerson finds a person, and returns the means to read all that the log has of them.
func (l *Log) ExportPerson(ctx context.Context, who model.Who) (model.PersonExport, error) {
	v, person, err := l.readPerson(ctx, who)
	if err == nil {
		err = checkCertain(person)
	}
	if err != nil {
		return model.PersonExport{}, err
	}
	ids := idsOf(person.Subjects)
	return model.PersonExport{
		Log: l.name, At: l.store.now().UTC(), Subjects: person.Subjects, Doubtful: person.Doubtful, Expired: v.head.Expired,
		Events: func(yield func(model.StoredEvent, error) bool) {
			s := l.newSearch(query.Person(ids), model.Query{OldestFirst: true}, yield)
			// The log's own key is withheld too: it seals reasons, and values of nobody known.
			s.last, s.withheld = v.head.Size, func(owner string) bool { return !record.IsDated(owner) && !slices.Contains(ids, owner) }
			if err := s.run(ctx); err != nil {
				yield(model.StoredEvent{}, err)
			}
		},
		Rows: func(yield func(model.ProjectedRow, error) bool) {
			if err := v.eachRowOf(ctx, ids, func(row model.ProjectedRow) bool { return yield(row, nil) }); err != nil {
				yield(model.ProjectedRow{}, err)
			}
		},
	}, nil
}

// eachRowOf visits the rows that the projections' declarations give to some subjects.
func (v *view) eachRowOf(ctx context.Context, subjects []string, visit func(model.ProjectedRow) bool) error {
	followers, err := v.followers(ctx)
	if err != nil {
		return err
	}
	for _, f := range followers {
		for _, table := range f.Tables {
			owned := slices.DeleteFunc(slices.Clone(f.Personal), func(p projection.Personal) bool { return p.Table != table.Name })
			for cells, err := range v.q.RowsOfSubjects(ctx, table, owned, subjects) {
				if err != nil {
					return err
				}
				if !visit(model.ProjectedRow{Projection: f.Name, Table: table.Name, Columns: table.Columns, Values: projection.ShownTo(subjects, table, owned, cells)}) {
					return nil
				}
			}
		}
	}
	return nil
}
