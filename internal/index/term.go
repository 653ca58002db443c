// Package index derives search terms from records, and packs them by block. A
// term is a hash of something that a record holds in the clear, so an index finds
// a superset of the matching events and holds nothing personal.
package index

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/record"
)

// Field is the part of an event that a term comes from. The values are part of
// the archive's format.
type Field byte

// The indexed fields.
const (
	ActorSubject  Field = 'A'
	TargetSubject Field = 'T'
	// OtherSubject is an owner who is neither the actor nor a target.
	OtherSubject Field = 'M'
	ActorID      Field = 'a'
	TargetID     Field = 't'
	ID           Field = 'i'
	Outcome      Field = 'o'
	Source       Field = 's'
	Stream       Field = 'S'
)

// Term is a 40-bit hash of a field and its value.
type Term uint64

const (
	termBytes = 5
	termMask  = 1<<(8*termBytes) - 1
)

func hash(field Field, text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte{byte(field)})
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}

// Term returns the term of a value in the clear.
func (f Field) Term(text string) Term {
	h := hash(f, text)
	return Term((h ^ h>>(8*termBytes)) & termMask)
}

// Sealed returns the term of every event in which this field is sealed. Empty
// values have no term, so theirs is free.
func (f Field) Sealed() Term { return f.Term("") }

// Of returns the term under which a value is indexed.
func (f Field) Of(value record.Clear) Term { return f.Term(value.Text) }

// Entry is what the index holds about one event: its time in microseconds, its
// action after its length, and its terms.
type Entry []byte

const timeBytes = 8

// NewEntry derives an event's entry.
func NewEntry(facts *record.Facts, recordedAt time.Time) Entry {
	terms := make([]Term, 0, 16)
	add := func(field Field, value record.Clear) {
		if value != (record.Clear{}) {
			terms = append(terms, field.Of(value))
		}
	}
	add(ID, facts.ID)
	add(Outcome, facts.Outcome)
	add(Source, record.Clear{Text: facts.Source})
	add(Stream, record.Clear{Text: facts.Stream})
	add(ActorSubject, record.Clear{Text: facts.Actor.Subject})
	add(ActorID, facts.Actor.ID)
	for _, target := range facts.Targets {
		add(TargetSubject, record.Clear{Text: target.Subject})
		add(TargetID, target.ID)
	}
	for _, subject := range facts.Subjects {
		isTarget := slices.ContainsFunc(facts.Targets, func(target record.PartyFacts) bool { return target.Subject == subject })
		if !isTarget && subject != facts.Actor.Subject {
			terms = append(terms, OtherSubject.Term(subject))
		}
	}
	slices.Sort(terms)
	terms = slices.Compact(terms)

	entry := make(Entry, timeBytes, timeBytes+2+len(facts.Action)+termBytes*len(terms))
	entry.SetTime(facts.When(recordedAt))
	entry = append(binary.AppendUvarint(entry, uint64(len(facts.Action))), facts.Action...)
	for _, term := range terms {
		entry = binary.BigEndian.AppendUint32(append(entry, byte(term>>32)), uint32(term))
	}
	return entry
}

// SetTime dates an entry that was made before its recording time was known.
func (e Entry) SetTime(at time.Time) { binary.BigEndian.PutUint64(e, uint64(at.UnixMicro())) }

// split takes an entry apart. A damaged one has no action and no terms.
func (e Entry) split() (micros int64, action, terms []byte) {
	if len(e) <= timeBytes {
		return 0, nil, nil
	}
	micros = int64(binary.BigEndian.Uint64(e))
	length, width := binary.Uvarint(e[timeBytes:])
	if rest := e[timeBytes+max(width, 0):]; width > 0 && length <= uint64(len(rest)) {
		action, terms = rest[:length], rest[length:]
	}
	return micros, action, terms[:len(terms)-len(terms)%termBytes]
}

func readTerm(terms []byte) Term {
	return Term(terms[0])<<32 | Term(binary.BigEndian.Uint32(terms[1:]))
}

// NoTime is the [Identity.Time] of an event that has no time.
const NoTime = math.MinInt64

// Identity is equal for an event and its duplicates. Time leads it, so that a
// log written in order of time adds to the end of the index.
type Identity struct {
	// Time is in microseconds.
	Time int64
	// ID is a hash of the source, the action and the id.
	ID int64
	// Party is a hash of the record's mark, or else of its first subject. It keeps
	// apart the many events whose clear fields, and so whose derived ids, are alike.
	// It is not equal once an owner has been erased.
	Party int64
}

// NewIdentity derives an event's identity.
func NewIdentity(facts *record.Facts) Identity {
	identity := Identity{Time: NoTime, ID: int64(hash(Source, facts.Source+"\x00"+facts.Action)*31 + hash(ID, facts.ID.Text))}
	if !facts.Time.IsZero() {
		identity.Time = facts.Time.UnixMicro()
	} else if id, err := ulid.ParseStrict(facts.ID.Text); err == nil {
		// With no time to lead, the ids that Lethe gives keep their own order.
		identity.ID = int64(id.Time()>>10<<31) | identity.ID&(1<<31-1)
	}
	subject := cmp.Or(facts.Mark, facts.Actor.Subject)
	for i := 0; subject == "" && i < len(facts.Targets); i++ {
		subject = facts.Targets[i].Subject
	}
	if subject == "" && len(facts.Subjects) > 0 {
		subject = facts.Subjects[0]
	}
	if subject != "" {
		identity.Party = int64(ActorSubject.Term(subject) & (1<<23 - 1))
	}
	return identity
}
