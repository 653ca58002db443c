package engine

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

const maxReasonBytes = 4096

func checkReason(reason string) error {
	if len(reason) > maxReasonBytes || !utf8.ValidString(reason) {
		return model.Invalidf("a reason is text of at most 4,096 bytes")
	}
	return nil
}

// mayHoldDisplayName reports whether a reason holds a word of any name that the
// person's events give them. Such a reason would outlive the erasure that it
// explains. If the events cannot be read, it errs on the side of the person.
func (l *Log) mayHoldDisplayName(ctx context.Context, subjects []model.Subject, reason string) bool {
	names, ids := map[string]bool{}, idsOf(subjects)
	add := func(name string) {
		if !names[name] && !model.IsPlaceholder(name) {
			names[strings.Clone(name)] = true
		}
	}
	err := l.eachEventOf(ctx, subjects, func(event *model.StoredEvent, actor, targets []model.Party) {
		for _, party := range append(actor, targets...) {
			add(party.Name)
		}
		for _, sealed := range event.Sealed {
			if strings.Contains(strings.ToLower(sealed.Path), "name") && slices.Contains(ids, sealed.Subject) {
				add(gjson.GetBytes(event.Data, sealed.Path).Str)
			}
		}
	})
	reason = mention.Readable(reason)
	for name := range names {
		name = mention.Name(name)
		for _, word := range append(mention.Words(name), name) {
			if utf8.RuneCountInString(word) > 1 && mention.HasName(reason, word) {
				return true
			}
		}
	}
	return err != nil
}

// holdsAlias reports whether a reason holds one of the subjects' aliases.
func holdsAlias(subjects []model.Subject, reason string) bool {
	reason = mention.Readable(reason)
	return slices.ContainsFunc(subjects, func(subject model.Subject) bool {
		return slices.ContainsFunc(subject.Aliases, func(alias model.Alias) bool {
			return alias.Kind != model.AliasSelf && mention.HasName(reason, mention.Name(alias.Value))
		})
	})
}
