package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lethe/lethe"
)

const (
	// shared is the owner of a value that several people claim.
	shared = -1
	// maxClaims bounds the work on one record. Further values are shared.
	maxClaims = 4 * lethe.MaxPeople
	// maxSentence is the limit on an action, past which a draft refuses it.
	maxSentence = 1024
)

var (
	placeholders = []string{"", "0", "unknown", "true", "false", lethe.Redacted}
	// spoiltNumber is an id that a spreadsheet took for a number: 17.0 is still 17, and
	// 1.23457E+11 has lost the digits that told one person from another.
	spoiltNumber = regexp.MustCompile(`^(?:(\d+)\.0|\d[.,]\d+E\+\d+)$`)
)

// cast collects the parties of one record, and what each person owns.
type cast struct {
	format *format
	// parties are the actor, whose Type is empty if there is none, and the targets.
	parties []lethe.Party
	claims  []claim
	aliases []lethe.OwnedValue
	// read holds the values that the party being described was read from.
	read []int32
}

type claim struct {
	node  int32
	party int
}

func (c *cast) fill(f *format, s scope) error {
	*c = cast{format: f, parties: append(c.parties[:0], lethe.Party{}), claims: c.claims[:0], aliases: c.aliases[:0], read: c.read}
	for i := 0; i < len(f.actor) && c.actor() == nil; i++ {
		f.actor[i].apply(s, func(s scope) bool {
			c.parties[0] = c.describe(&f.actor[i], s)
			c.claim(&f.actor[i], s, 0)
			return false
		})
	}
	for i := range f.targets {
		f.targets[i].apply(s, func(s scope) bool {
			c.addTarget(&f.targets[i], s)
			return !c.isFull()
		})
	}
	if c.isFull() {
		return fmt.Errorf("names more than the limit of %d people an event", lethe.MaxPeople)
	}
	return nil
}

// isFull bounds the work on a record that a draft would refuse anyway. The
// margin is for parties that are not people.
func (c *cast) isFull() bool { return len(c.parties) > 2*lethe.MaxPeople }

// apply calls yield wherever the rule applies, until it returns false.
func (rule *party) apply(s scope, yield func(scope) bool) {
	more := true
	try := func(s scope) bool {
		more = more && (!rule.when.pass(s) || yield(s))
		return more
	}
	if rule.each == nil {
		try(s)
	}
	for i := range rule.each {
		rule.each[i].visit(s, func(n int32) bool {
			item := s.at(n)
			if rule.find == nil {
				return try(item)
			}
			text := s.record.scalar(n)
			if rule.within != nil {
				text = rule.within.text(item)
			}
			// Nearly all text lacks it, and this is much faster than a search.
			if prefix, _ := rule.find.LiteralPrefix(); text == "" || !strings.Contains(text, prefix) {
				return more
			}
			for _, m := range rule.find.FindAllStringSubmatch(text, -1) {
				if item.found = m[1]; m[1] != "" {
					try(item)
				}
			}
			return more
		})
	}
}

func (c *cast) addTarget(rule *party, s scope) {
	target := c.describe(rule, s)
	if target.ID == "" && target.Login == "" && target.Email == "" {
		return
	}
	index := slices.IndexFunc(c.parties, func(known lethe.Party) bool { return isSame(&known, &target) })
	if i := slices.IndexFunc(c.aliases, func(known lethe.OwnedValue) bool { return known.Alias == target.Login }); index < 0 && i >= 0 {
		index, target.Login = c.aliases[i].Party, ""
	}
	if index < 0 {
		index = len(c.parties)
		c.parties = append(c.parties, target)
	}
	known := &c.parties[index]
	known.ID, known.Login = cmp.Or(known.ID, target.ID), cmp.Or(known.Login, target.Login)
	known.Name, known.Email = cmp.Or(known.Name, target.Name), cmp.Or(known.Email, target.Email)
	c.claim(rule, s, index)
}

// isSame reports whether b adds nobody to a: they share an alias, and disagree
// on none.
func isSame(a, b *lethe.Party) bool {
	var agree, disagree bool
	compare := func(a, b string, equal bool) {
		if a != "" && b != "" {
			agree, disagree = agree || equal, disagree || !equal
		}
	}
	compare(a.ID, b.ID, a.ID == b.ID)
	compare(a.Login, b.Login, a.Login == b.Login)
	compare(a.Email, b.Email, strings.EqualFold(a.Email, b.Email))
	return a.Type == b.Type && agree && !disagree
}

func (c *cast) describe(rule *party, s scope) lethe.Party {
	c.read = c.read[:0]
	p := lethe.Party{
		Type: rule.kind, ID: c.value(rule.id, s), Login: c.value(rule.login, s),
		Name: c.value(rule.name, s), Email: c.value(rule.email, s),
	}
	// Such a field often holds a plain user name, which an erasure must find too.
	if p.Login == "" && !strings.Contains(p.Email, "@") {
		p.Login, p.Email = p.Email, ""
	}
	return p
}

func (c *cast) value(field choice, s scope) string {
	text, from := field.choose(s)
	if text = strings.TrimSpace(text); text != "" && text[0] <= '9' {
		text = spoiltNumber.ReplaceAllString(text, "${1}")
	}
	if containsFold(placeholders, text) || containsFold(c.format.placeholders, text) {
		return ""
	}
	for _, part := range from.template {
		if part.path != nil {
			if _, n := part.path.read(s); n >= 0 {
				c.read = append(c.read, n)
			}
		}
	}
	return text
}

// claim gives a person the values that they were read from, and those that they own.
func (c *cast) claim(rule *party, s scope, index int) {
	if rule.kind != person {
		return
	}
	add := func(n int32) bool {
		if len(c.claims) < maxClaims {
			c.claims = append(c.claims, claim{n, index})
		}
		return len(c.claims) < maxClaims
	}
	for i := range rule.owns {
		rule.owns[i].visit(s, add)
	}
	owned := c.claims[max(len(c.claims)-len(rule.owns), 0):]
	for _, n := range c.read {
		// A value that is theirs as part of a larger one needs no claim of its own.
		if !slices.ContainsFunc(owned, func(above claim) bool { return above.party == index && s.record.holds(above.node, n) }) {
			add(n)
		}
	}
	for i := range rule.aliases {
		alias := lethe.OwnedValue{Party: index, Alias: rule.aliases[i].text(s)}
		if alias.Alias != "" && len(c.aliases) < maxClaims {
			c.aliases = append(c.aliases, alias)
		}
	}
}

// withoutNames takes the people out of an action that is a sentence, since an action
// can never be erased. The record keeps the sentence, sealed.
func (c *cast) withoutNames(action string) string {
	if !strings.Contains(action, " ") || len(action) > maxSentence {
		return action
	}
	folded := strings.ToLower(action)
	for _, p := range c.parties {
		for _, name := range [...]string{p.Email, p.Name, p.Login} {
			if p.Type == person && name != "" && strings.Contains(folded, strings.ToLower(name)) {
				word := regexp.MustCompile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(name) + `($|[^\pL\pN])`)
				action = word.ReplaceAllString(action, "${1}someone${2}")
			}
		}
	}
	return action
}

func (c *cast) actor() *lethe.Party {
	if c.parties[0].Type == "" {
		return nil
	}
	return &c.parties[0]
}

func (c *cast) owned(r *record) []lethe.OwnedValue {
	slices.SortFunc(c.claims, func(a, b claim) int { return cmp.Compare(a.node, b.node) })
	owned := make([]lethe.OwnedValue, 0, len(c.claims)+len(c.aliases))
	for rest := c.claims; len(rest) > 0; {
		first := rest[0]
		for ; len(rest) > 0 && rest[0].node == first.node; rest = rest[1:] {
			if rest[0].party != first.party {
				first.party = shared
			}
		}
		if first.party != shared {
			owned = append(owned, lethe.OwnedValue{Path: r.location(first.node), Party: first.party})
		}
	}
	return append(owned, c.aliases...)
}
