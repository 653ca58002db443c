package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// maxGroup is the most subjects that one name, or one erasure, can stand for.
const maxGroup = 10_000

// group is the subjects that a name leads to.
type group struct {
	members map[string]*member
	// ambiguity, if set, says why they may be more than one person.
	ambiguity string
	// doubtful are subjects that were left out of a user's.
	doubtful []string
}

type member struct {
	// direct is set if the name itself points to the subject.
	direct bool
	// link is the alias by which the subject was found.
	link    sqlstore.Alias
	aliases []sqlstore.Alias
}

func (m *member) own() sqlstore.Alias {
	if at := slices.IndexFunc(m.aliases, func(alias sqlstore.Alias) bool { return alias.Own }); at >= 0 {
		return m.aliases[at]
	}
	return sqlstore.Alias{}
}

func sourceText(source string) string {
	if source == "" {
		return "events with no source"
	}
	return fmt.Sprintf("source %q", source)
}

// reason says what a subject is and how it was found, without any alias's value.
func (m *member) reason() string {
	what := "an address"
	if own := m.own(); own.Kind == model.AliasID {
		what = "an id in " + sourceText(own.Source)
	} else if own.Kind == model.AliasLogin {
		what = "a login in " + sourceText(own.Source)
	} else if own.Kind == model.AliasSelf {
		what = "a user"
	}
	switch {
	case m.link.Kind == "":
		return "named by its subject id"
	case m.direct && m.link.Own:
		return "the name given is " + what
	case m.direct:
		return fmt.Sprintf("%s, seen with the %s given", what, m.link.Kind)
	}
	return fmt.Sprintf("%s, linked by a shared %s", what, m.link.Kind)
}

func (g *group) subjects() []string { return slices.Sorted(maps.Keys(g.members)) }

// aliasesTyped returns the aliases that a typed name could be, without their source.
func aliasesTyped(name string) []model.Alias {
	aliases := []model.Alias{{Kind: model.AliasID, Value: name}}
	for _, address := range draft.EmailAddresses(name) {
		aliases = append(aliases, model.Alias{Kind: model.AliasAddress, Value: address})
	}
	return aliases
}

// find works out the person that a name stands for. The group is empty for a
// stranger. Subjects in without are neither included nor passed through.
func (v *view) find(ctx context.Context, name string, source *string, without map[string]bool) (*group, error) {
	var hashes []string
	for _, alias := range aliasesTyped(name) {
		hashes = append(hashes, seal.LookupHash(v.keys.alias, alias))
	}
	rows, err := v.aliasesByHash(ctx, hashes)
	if err != nil {
		return nil, err
	}
	if g, err := v.findSubject(ctx, name, len(rows) == 0); g != nil || err != nil {
		if subject := strings.ToUpper(name); err == nil && g.members[subject].isUser() {
			err = v.widen(ctx, g, subject)
		}
		return g, err
	}
	// Addresses come first, then the ids and logins of each source in turn.
	starts := map[string][]sqlstore.Alias{}
	for _, row := range rows {
		if row.Kind == model.AliasAddress {
			starts[""] = append(starts[""], row)
		} else if source == nil || *source == row.Source {
			starts["/"+row.Source] = append(starts["/"+row.Source], row)
		}
	}
	g := &group{members: map[string]*member{}}
	for _, key := range slices.Sorted(maps.Keys(starts)) {
		if len(g.members) > 0 && !slices.ContainsFunc(starts[key], func(row sqlstore.Alias) bool { return g.members[row.Subject] != nil }) {
			g.ambiguity = "the name is known in several sources, and no address connects them"
		}
		if err := v.grow(ctx, g, starts[key], without); err != nil {
			return nil, err
		}
		for _, row := range starts[key] {
			if m := g.members[row.Subject]; !m.direct {
				m.direct, m.link = true, row
			}
		}
	}
	if rivals := g.rivals(); len(rivals) > 0 {
		own := g.members[rivals[0]].own()
		what := fmt.Sprintf("%s in %s", own.Kind, sourceText(own.Source))
		if own.Kind == model.AliasSelf {
			what = "user"
		}
		g.ambiguity = "more than one " + what + " has the same address or login, which was shared or passed on"
	}
	return g, nil
}

// findSubject returns the group of one, if name is a subject's id. An application's own
// ids may be ULIDs too, so events are searched only as a last resort.
func (v *view) findSubject(ctx context.Context, name string, lastResort bool) (*group, error) {
	subject := query.Pseudonym(name)
	if subject == nil {
		return nil, nil
	}
	aliases, err := v.q.AliasesOf(ctx, v.aliasLog, subject)
	if err != nil {
		return nil, err
	}
	keys, err := v.subjectKeys(ctx, subject)
	if err != nil {
		return nil, err
	}
	if state := keys[subject[0]]; len(aliases) == 0 && state.Key == nil && !state.Erased && state.Err == nil {
		// A subject that has lost its key and its aliases is known only by its events.
		if !lastResort {
			return nil, nil
		}
		if named, err := v.hasEvents(ctx, subject[0]); !named {
			return nil, err
		}
	}
	return &group{members: map[string]*member{subject[0]: {direct: true, aliases: aliases}}}, nil
}

// hasEvents reports whether an event names a subject.
func (v *view) hasEvents(ctx context.Context, subject string) (named bool, err error) {
	err = v.eachCandidate(ctx, query.Person([]string{subject}), 1, v.head.Size, func(event *segment.Event) bool {
		named = slices.Contains(event.Facts.Subjects, subject)
		return !named
	})
	return named, err
}

var errGroupTooLarge = model.Invalidf("the name leads to more than the limit of 10,000 subjects, so it is not one person's; use subject ids")

func (v *view) aliasesByHash(ctx context.Context, hashes []string) ([]sqlstore.Alias, error) {
	const limit = 10 * maxGroup
	rows, err := v.q.AliasesByHash(ctx, v.aliasLog, hashes, limit)
	if len(rows) == limit {
		return nil, errGroupTooLarge
	}
	return rows, err
}

// reach returns some subjects, and all that they lead to.
func (v *view) reach(ctx context.Context, from []string, without map[string]bool) (*group, error) {
	reached, links := &group{members: map[string]*member{}}, make([]sqlstore.Alias, len(from))
	for i, subject := range from {
		links[i].Subject = subject
	}
	return reached, v.grow(ctx, reached, links, without)
}

// grow adds the subjects of some aliases, and all that their addresses and logins
// lead to in turn.
func (v *view) grow(ctx context.Context, g *group, links []sqlstore.Alias, without map[string]bool) error {
	for {
		var added []string
		for _, link := range links {
			if g.members[link.Subject] == nil && !without[link.Subject] {
				g.members[link.Subject], added = &member{link: link}, append(added, link.Subject)
			}
		}
		if len(g.members) > maxGroup {
			return errGroupTooLarge
		}
		if len(added) == 0 {
			return nil
		}
		aliases, err := v.q.AliasesOf(ctx, v.aliasLog, added)
		if err != nil {
			return err
		}
		shared := map[aliasName]bool{}
		var hashes []string
		for _, alias := range aliases {
			g.members[alias.Subject].aliases = append(g.members[alias.Subject].aliases, alias)
			if (alias.Kind == model.AliasAddress || alias.Kind == model.AliasLogin) && !shared[nameOf(alias)] {
				shared[nameOf(alias)], hashes = true, append(hashes, alias.Hash)
			}
		}
		if len(hashes) == 0 {
			return nil
		}
		if links, err = v.aliasesByHash(ctx, hashes); err != nil {
			return err
		}
		links = slices.DeleteFunc(links, func(link sqlstore.Alias) bool { return !shared[nameOf(link)] })
	}
}

// rivals returns the subjects that one source tells apart: two of its ids, or two
// of its logins that no id was seen with.
func (g *group) rivals() (subjects []string) {
	seenWithID := map[aliasName]bool{}
	for _, m := range g.members {
		for _, alias := range m.aliases {
			seenWithID[nameOf(alias)] = seenWithID[nameOf(alias)] || !alias.Own
		}
	}
	bySource := map[aliasName][]string{}
	for subject, m := range g.members {
		if own := m.own(); own.Kind == model.AliasID || own.Kind == model.AliasSelf || own.Kind == model.AliasLogin && !seenWithID[nameOf(own)] {
			key := aliasName{kind: own.Kind, source: own.Source}
			bySource[key] = append(bySource[key], subject)
		}
	}
	for _, same := range bySource {
		if len(same) > 1 {
			subjects = append(subjects, same...)
		}
	}
	slices.Sort(subjects)
	return subjects
}

// subjectsToSearch never refuses an ambiguous name. It leaves out the people who
// only share an address with the one named.
func (v *view) subjectsToSearch(ctx context.Context, name string) ([]string, error) {
	g, err := v.find(ctx, name, nil, nil)
	if err != nil {
		return nil, err
	}
	others := map[string]bool{}
	for _, subject := range g.rivals() {
		if !g.members[subject].direct {
			others[subject] = true
		}
	}
	if len(others) > 0 {
		if g, err = v.find(ctx, name, nil, others); err != nil {
			return nil, err
		}
	}
	return g.subjects(), nil
}
