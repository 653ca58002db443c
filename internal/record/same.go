package record

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// unreadable stands for an erased value while events are compared. No event
// holds these bytes, because compact JSON never escapes a bracket.
const unreadable = `"\u005b]"`

// Contents is a set of events that others are compared with. The order of keys
// and a time's zone do not count, and a value that is not readable equals anything.
type Contents struct {
	// compared are tried one by one. They are the first few, and those with gaps.
	compared []string
	// The rest are found by fingerprint, so that many events with one id do not
	// all have to be compared with each other.
	byFingerprint map[uint64][]string
}

const fewContents = 4

// AddPlain adds an event in the clear.
func (c *Contents) AddPlain(plain string) {
	if len(c.compared) < fewContents {
		c.compared = append(c.compared, plain)
		return
	}
	if c.byFingerprint == nil {
		c.byFingerprint = map[uint64][]string{}
	}
	key := fingerprint(gjson.Parse(plain), inEvent)
	c.byFingerprint[key] = append(c.byFingerprint[key], plain)
}

// Add adds a stored event.
func (c *Contents) Add(stored *Opened) error {
	text, err := stored.splice(nil, stored.Event, true, func(string, bool) string { return unreadable })
	switch {
	case err != nil:
		return err
	case stored.Erased || stored.KeyLost:
		c.compared = append(c.compared, string(text))
	default:
		c.AddPlain(string(text))
	}
	return nil
}

// Has reports whether the set, which may be nil, has an event given in the clear.
func (c *Contents) Has(plain string) bool {
	if c == nil {
		return false
	}
	given := gjson.Parse(plain)
	isSame := func(text string) bool { return same(gjson.Parse(text), given, inEvent) }
	return slices.ContainsFunc(c.compared, isSame) ||
		c.byFingerprint != nil && slices.ContainsFunc(c.byFingerprint[fingerprint(given, inEvent)], isSame)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint is equal for values that are the same.
func fingerprint(value gjson.Result, where place) (sum uint64) {
	if value.Type != gjson.JSON {
		return maphash.String(fingerprintSeed, value.Raw)
	}
	value.ForEach(func(key, item gjson.Result) bool {
		below := where
		if key.Type == gjson.String {
			below = where.below(key.Str)
		}
		if below != inTime && (where != inParty || key.Str != "subject") {
			sum += maphash.Comparable(fingerprintSeed, struct {
				key   string
				index float64
				item  uint64
			}{key.Str, key.Num, fingerprint(item, below)})
		}
		return true
	})
	return sum
}

// place is where in an event a value is, as far as that changes the comparison.
type place int

const (
	inEvent place = iota
	inParty
	inTime
	elsewhere
)

func (p place) below(key string) place {
	switch {
	case p != inEvent:
		return elsewhere
	case key == "actor", key == "targets":
		return inParty
	case key == "time":
		return inTime
	}
	return elsewhere
}

func same(stored, given gjson.Result, where place) bool {
	switch {
	case stored.Raw == given.Raw, stored.Raw == unreadable:
		return true
	case where == inTime:
		storedTime, _ := time.Parse(time.RFC3339, stored.Str)
		givenTime, _ := time.Parse(time.RFC3339, given.Str)
		return storedTime.Equal(givenTime)
	case stored.IsArray() && given.IsArray():
		return slices.EqualFunc(stored.Array(), given.Array(), func(a, b gjson.Result) bool { return same(a, b, where) })
	case stored.IsObject() && given.IsObject():
		return sameObject(stored, given, where)
	}
	return false
}

func sameObject(stored, given gjson.Result, where place) bool {
	members := given.Map()
	var underErasedKeys []gjson.Result
	equal := true
	stored.ForEach(func(key, value gjson.Result) bool {
		if key.Raw == unreadable {
			underErasedKeys = append(underErasedKeys, value)
		} else if where != inParty || key.Str != "subject" {
			member, found := members[key.Str]
			equal = found && same(value, member, where.below(key.Str))
			delete(members, key.Str)
		}
		return equal
	})
	if !equal || len(members) != len(underErasedKeys) {
		return false
	}
	// What is left over must pair up with the values whose keys were erased.
	given.ForEach(func(key, member gjson.Result) bool {
		if _, left := members[key.Str]; left {
			at := slices.IndexFunc(underErasedKeys, func(value gjson.Result) bool { return same(value, member, elsewhere) })
			if equal = at >= 0; equal {
				underErasedKeys = slices.Delete(underErasedKeys, at, at+1)
			}
		}
		return equal
	})
	return equal
}
