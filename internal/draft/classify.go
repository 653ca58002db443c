package draft

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

// maxShares bounds the owners of an event's shared values, added up, because a
// record lists each of them.
const maxShares = 100_000

// maxSearched bounds an event's bytes of text times its people's names, because
// each name is looked for in each string.
const maxSearched = 256 << 20

var errTooDeep = model.EventError{Problem: "the event is nested deeper than the limit of 64 levels"}

// singleOwners lets a value with one owner do without an allocation.
var singleOwners = func() (owners [model.MaxPeople - Nobody]int) {
	for i := range owners {
		owners[i] = i + Nobody
	}
	return owners
}()

func only(owner int) []int { return singleOwners[owner-Nobody:][:1:1] }

// needle is text that names one of the event's people.
type needle struct {
	text   string
	person int
}

// classifier finds the values to seal.
type classifier struct {
	draft *Draft
	// ids, names and addresses are those of the parties.
	ids, names, addresses []needle
	// mentioned maps any other address to its person.
	mentioned map[string]int
	// ipOwner is set when the actor is a person.
	ipOwner []int
	// markersOnly turns the search for people off.
	markersOnly bool
	// shares and searched count towards their limits.
	shares, searched int
	err              error
}

func (p *parser) classify(f *fields) error {
	parties, err := p.parties(f)
	if err != nil {
		return err
	}
	p.draft.Values = make([]Value, 0, 4)
	contextOwner := only(Log)
	if p.format != nil {
		contextOwner = only(Everyone)
	}
	if actor := parties[0]; actor.isPerson {
		contextOwner, p.ipOwner = actor.owner, actor.owner
	}
	for i, party := range parties {
		p.classifyParty(party, 2+min(i, 1))
	}
	p.scan(f.id, 1, nil)
	p.scan(f.outcome, 1, nil)
	p.seal(f.context, 2, contextOwner)
	switch {
	case p.format != nil:
		p.classifyRecord(f.data, parties)
	case p.payload != nil:
		p.classifyPayload(f.data, parties)
	case p.isOwn():
		if reason := f.data.Get("reason"); p.reasonOwner[0] == Nobody && reason.Exists() {
			p.add(reason, p.reasonOwner)
		} else {
			p.seal(reason, 2, p.reasonOwner)
		}
	default:
		p.scan(f.data, 2, nil)
	}
	slices.SortFunc(p.draft.Values, func(a, b Value) int { return a.Start - b.Start })
	return p.err
}

func (c *classifier) classifyParty(party party, depth int) {
	party.object.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "subject":
		case "type":
			// A person named "User" must not hide what kind of party each one is.
			if !strings.EqualFold(value.Str, "user") {
				c.scan(value, depth, nil)
			}
		case "id", "login", "name", "email":
			if !party.isPerson {
				c.scan(value, depth, nil)
			} else if value.Type != gjson.Null {
				c.add(value, c.ownFieldOwners(key.Str, value.Str, party.owner))
			}
		case "personal":
			c.seal(value, depth+1, party.owner)
		default:
			c.scan(key, depth, nil)
			c.scan(value, depth+1, nil)
		}
		return c.err == nil
	})
}

// ownFieldOwners is the person alone, unless a display name holds an address
// that is not an alias of theirs: erasing by that address must hide it too.
func (c *classifier) ownFieldOwners(field, text string, owner []int) []int {
	if field != "name" || !strings.Contains(text, "@") {
		return owner
	}
	owners := owner
	for _, address := range mention.Addresses(mention.Readable(text)) {
		if !slices.Contains(c.addresses, needle{address, owner[0]}) {
			owners = union(owners, c.appendAddressOwners(nil, address))
		}
	}
	return owners
}

// seal seals a whole value. Strings inside it that mention other people are
// sealed again, so that erasing those people takes no more than those strings.
func (c *classifier) seal(value gjson.Result, depth int, owners []int) {
	switch value.Type {
	case gjson.Null:
	case gjson.String:
		c.add(value, union(owners, c.mentions(value.Str, false)))
	default:
		c.add(value, owners)
		c.scan(value, depth, owners)
	}
}

// scan seals the strings and keys in a value that mention people. enclosing is
// the owners of the sealed value that it is part of, if any.
func (c *classifier) scan(value gjson.Result, depth int, enclosing []int) {
	switch value.Type {
	case gjson.String:
		owners := union(enclosing, c.mentions(value.Str, enclosing == nil))
		if len(owners) > len(enclosing) {
			c.add(value, owners)
		} else if strings.Contains(value.Str, Marker) {
			if enclosing == nil {
				owners = only(Log)
			}
			c.add(value, owners)
		}
	case gjson.Number:
		c.scanNumber("", value, enclosing)
	case gjson.JSON:
		if c.tooDeep(depth) {
			return
		}
		value.ForEach(func(key, item gjson.Result) bool {
			c.scanKey(key, depth, enclosing)
			if item.Type == gjson.Number {
				c.scanNumber(key.Str, item, enclosing)
			} else {
				c.scan(item, depth+1, enclosing)
			}
			return c.err == nil
		})
	}
}

// scanKey passes over a list's indexes, which are not in the text.
func (c *classifier) scanKey(key gjson.Result, depth int, enclosing []int) {
	if key.Type == gjson.String {
		c.scan(key, depth, enclosing)
	}
}

// scanNumber seals a number that is a person's id, unless it is so short that it
// may be a count, and its key does not say otherwise.
func (c *classifier) scanNumber(key string, number gjson.Result, enclosing []int) {
	var people []int
	for _, id := range c.ids {
		if number.Raw == id.text && !c.markersOnly && (len(id.text) >= 5 || strings.HasSuffix(strings.ToLower(key), "id")) {
			people = append(people, id.person)
		}
	}
	if owners := union(enclosing, people); len(owners) > len(enclosing) {
		c.add(number, owners)
	}
}

func (c *classifier) tooDeep(depth int) bool {
	if depth > model.MaxDepth {
		c.err = new(errTooDeep)
	}
	return c.err != nil
}

// mentions returns the people that text names, in any order.
func (c *classifier) mentions(text string, withIPs bool) (people []int) {
	if c.markersOnly || c.err != nil {
		return nil
	}
	if c.searched += len(text) * (len(c.names) + len(c.addresses)); c.searched > maxSearched {
		c.err = refuse("", "the event's bytes of text, times its people's names and addresses, are over the limit of 256 MiB")
		return nil
	}
	for _, id := range c.ids {
		if text == id.text {
			people = append(people, id.person)
		}
	}
	folded := mention.Readable(text)
	for _, name := range c.names {
		if len(folded) >= len(name.text) && mention.HasName(folded, name.text) {
			people = append(people, name.person)
		}
	}
	if strings.IndexByte(folded, '@') >= 0 {
		// A known address is found even where its edges are unclear.
		for _, address := range c.addresses {
			if mention.HasName(folded, address.text) {
				people = append(people, address.person)
			}
		}
		for _, address := range mention.Addresses(folded) {
			people = c.appendAddressOwners(people, address)
		}
	}
	if withIPs && c.ipOwner != nil && mention.HasIP(folded) {
		people = append(people, c.ipOwner...)
	}
	return people
}

// appendAddressOwners appends the parties with that address, or else the
// address as a person of its own.
func (c *classifier) appendAddressOwners(people []int, address string) []int {
	before := len(people)
	for _, known := range c.addresses {
		if known.text == address {
			people = append(people, known.person)
		}
	}
	if len(people) > before || c.err != nil {
		return people
	}
	if len(address) > model.MaxNameBytes {
		return append(people, Everyone) // too long to be an address, but it may end in one
	}
	person, seen := c.mentioned[address]
	if !seen {
		if c.mentioned == nil {
			c.mentioned = map[string]int{}
		}
		person = c.addPerson(Person{Aliases: []model.Alias{{Kind: model.AliasAddress, Value: address}}})
		c.mentioned[address] = person
	}
	return append(people, person)
}

func (c *classifier) addPerson(person Person) int {
	if len(c.draft.People) == model.MaxPeople {
		c.err = refuse("", "the event names more than the limit of 1,000 people")
		return Log
	}
	c.draft.People = append(c.draft.People, person)
	return len(c.draft.People) - 1
}

func (c *classifier) add(value gjson.Result, owners []int) {
	if c.shares += len(owners) - 1; c.shares > maxShares {
		c.err = refuse("", "the event's values are shared between people more than the limit of 100,000 times")
	}
	c.draft.Values = append(c.draft.Values, Value{value.Index, value.Index + len(value.Raw), owners})
}

// union adds people to sorted owners, which it does not change.
func union(owners, people []int) []int {
	if len(people) == 0 || len(owners) > 0 && owners[0] == Everyone {
		return owners
	}
	people = append(people, owners...)
	slices.Sort(people)
	return slices.Compact(people)
}
