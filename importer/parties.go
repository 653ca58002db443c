package importer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lethe/lethe"
)

// shared is the owner of a value that several people claim.
const shared = -1

// cast collects the parties of one record, and what each person owns.
type cast struct {
	format *format
	// parties are the actor, whose Type is empty if there is none, and the targets.
	parties []lethe.Party
	owners  map[int32]int
	claimed []int32 // the keys of owners, in the order of the rules
}

func (c *cast) fill(s scope) error {
	c.parties = make([]lethe.Party, 1, 4)
	for i := range c.format.actor {
		if rule := &c.format.actor[i]; rule.when.pass(s) {
			c.parties[0] = c.describe(rule, s)
			c.claim(rule, s, 0)
			break
		}
	}
	for i := range c.format.targets {
		c.applyTarget(&c.format.targets[i], s)
	}
	if c.isFull() {
		return fmt.Errorf("names more than the limit of %d people an event", lethe.MaxPeople)
	}
	return nil
}

// isFull bounds the work on a record that a draft would refuse anyway. The
// margin is for parties that are not people.
func (c *cast) isFull() bool { return len(c.parties) > 2*lethe.MaxPeople }

func (c *cast) applyTarget(rule *party, s scope) {
	if rule.each == nil {
		c.addTarget(rule, s)
	}
	for _, items := range rule.each {
		items.visit(s, func(n int32) bool {
			item := scope{record: s.record, item: n}
			if rule.find == nil {
				c.addTarget(rule, item)
				return !c.isFull()
			}
			for _, m := range rule.find.FindAllStringSubmatch(s.record.scalar(n), -1) {
				item.found = m[1]
				c.addTarget(rule, item)
			}
			return !c.isFull()
		})
	}
}

func (c *cast) addTarget(rule *party, s scope) {
	if c.isFull() || !rule.when.pass(s) {
		return
	}
	target := c.describe(rule, s)
	if target.ID == "" && target.Login == "" {
		return
	}
	index := slices.IndexFunc(c.parties, func(known lethe.Party) bool { return isSame(&known, &target) })
	if index < 0 {
		index = len(c.parties)
		c.parties = append(c.parties, target)
	}
	known := &c.parties[index]
	known.ID, known.Login = cmp.Or(known.ID, target.ID), cmp.Or(known.Login, target.Login)
	c.claim(rule, s, index)
}

// isSame reports whether b adds nobody to a: they share an alias, and disagree
// on none.
func isSame(a, b *lethe.Party) bool {
	sameID, sameLogin := a.ID != "" && a.ID == b.ID, a.Login != "" && a.Login == b.Login
	return a.Type == b.Type &&
		(sameID && (sameLogin || a.Login == "" || b.Login == "") || sameLogin && (a.ID == "" || b.ID == ""))
}

func (c *cast) describe(rule *party, s scope) lethe.Party {
	read := func(field choice) string {
		if text := field.text(s); !containsFold(c.format.placeholders, text) {
			return text
		}
		return ""
	}
	return lethe.Party{Type: rule.kind, ID: read(rule.id), Login: read(rule.login), Name: read(rule.name)}
}

func (c *cast) claim(rule *party, s scope, index int) {
	for _, own := range rule.owns {
		own.visit(s, func(n int32) bool {
			if c.owners == nil {
				c.owners = map[int32]int{}
			}
			if owner, taken := c.owners[n]; !taken {
				c.owners[n] = index
				c.claimed = append(c.claimed, n)
			} else if owner != index {
				c.owners[n] = shared
			}
			return true
		})
	}
}

func (c *cast) actor() *lethe.Party {
	if c.parties[0].Type == "" {
		return nil
	}
	return &c.parties[0]
}

func (c *cast) owned(r *record) []lethe.Owned {
	owned := make([]lethe.Owned, 0, len(c.claimed))
	for _, n := range c.claimed {
		if owner := c.owners[n]; owner != shared {
			owned = append(owned, lethe.Owned{Path: r.location(n), Party: owner})
		}
	}
	return owned
}
