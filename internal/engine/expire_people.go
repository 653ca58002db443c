package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/segment"
)

// stillUnneeded leaves out subjects that have ended, that wait for an erasure, that a recent
// event or a projection names, or that are an application's users.
func (t *logTx) stillUnneeded(ctx context.Context, subjects []string, first int64) ([]string, error) {
	subjects, err := t.notNamedFrom(ctx, subjects, first)
	if err != nil {
		return nil, err
	}
	keys, err := t.subjectKeys(ctx, subjects)
	if err != nil {
		return nil, err
	}
	waiting, err := t.q.Waiting(ctx, t.number)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, row := range waiting {
		needed[row.Subject] = true
	}
	// The application may have such an id in tables of its own. Its later events would
	// be stored redacted.
	aliases, err := t.q.AliasesOf(ctx, t.aliasLog, subjects)
	if err != nil {
		return nil, err
	}
	for _, alias := range aliases {
		needed[alias.Subject] = needed[alias.Subject] || alias.Kind == model.AliasSelf
	}
	followers, err := t.followers(ctx)
	for i := 0; err == nil && i < len(followers); i++ {
		var found []string
		found, err = t.q.SubjectsWithRows(ctx, followers[i].Declaration, subjects)
		for _, subject := range found {
			needed[subject] = true
		}
	}
	return slices.DeleteFunc(subjects, func(id string) bool { return needed[id] || keys[id].Key == nil }), err
}

// notNamedFrom returns those of some subjects that own no value in any event from one on.
func (v *view) notNamedFrom(ctx context.Context, subjects []string, first int64) (unnamed []string, err error) {
	for some := range slices.Chunk(subjects, 1024) {
		left := map[string]bool{}
		for _, subject := range some {
			left[subject] = true
		}
		// Asking again for the half that is left skips the many events of busy people.
		for asked, last := 2*len(left), v.head.Size; len(left) > 0 && len(left) <= asked/2; {
			asked = len(left)
			err := v.eachCandidate(ctx, query.Person(slices.Collect(maps.Keys(left))), first, last, func(event *segment.Event) bool {
				for _, subject := range event.Facts.Subjects {
					delete(left, subject)
				}
				last = event.Seq - 1
				return len(left) > asked/2
			})
			if err != nil {
				return nil, err
			}
		}
		unnamed = append(unnamed, slices.Sorted(maps.Keys(left))...)
	}
	return unnamed, nil
}
