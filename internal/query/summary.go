package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/model"
)

// Summary describes a resolved query. It leaves out paths, whose keys may be personal.
func (q *Query) Summary() model.QuerySummary {
	summary := model.QuerySummary{Fields: []string{}, Subjects: []string{}}
	for i := range q.terms {
		t := &q.terms[i]
		if name := cmp.Or(string(t.field), "word"); !slices.Contains(summary.Fields, name) {
			summary.Fields = append(summary.Fields, name)
		}
		summary.Subjects = slices.AppendSeq(summary.Subjects, maps.Keys(t.subjects))
		alwaysClear := []field{fieldAction, fieldSource, fieldStream, fieldSince, fieldUntil}
		summary.TestsSealed = summary.TestsSealed || !slices.Contains(alwaysClear, t.field)
	}
	slices.Sort(summary.Subjects)
	summary.Subjects = slices.Compact(summary.Subjects)
	return summary
}

// Pseudonym returns the subject that a name is the id of, if it can be one.
func Pseudonym(name string) []string {
	if _, err := ulid.ParseStrict(name); err != nil {
		return nil
	}
	return []string{strings.ToUpper(name)}
}

// CheckPseudonymous refuses a term that only a sealed value could match, because an
// empty answer would pass for a true one. It looks at the query's text alone.
func (q *Query) CheckPseudonymous() error {
	for i, t := range q.terms {
		isAlias := func(value pattern) bool {
			return strings.Contains(value[0], "@") || t.field == fieldPerson && Pseudonym(value[0]) == nil
		}
		if t.field == fieldContext || t.field.namesParty() && slices.ContainsFunc(t.values, isAlias) {
			return fmt.Errorf("%w, as term %d does: name a person by their subject id", model.ErrNeedsUnsealing, i+1)
		}
	}
	return nil
}
