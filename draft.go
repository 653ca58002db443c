package lethe

import (
	"slices"
	"time"

	"github.com/lethe/lethe/internal/draft"
)

// Draft is an event that has been checked, and whose personal values have been
// found. Making one needs no store, so that an importer can refuse events one by
// one, on many cores. A Draft never changes, and the zero Draft cannot be used.
type Draft struct{ draft *draft.Draft }

// ParseEvent checks one event in Lethe's own JSON. It keeps no reference to
// text. A refusal is an [*EventError].
func ParseEvent(text []byte) (Draft, error) {
	d, err := draft.Parse(text)
	return Draft{d}, err
}

// NewDraft checks one event. A refusal is an [*EventError].
func NewDraft(event Event) (Draft, error) {
	d, err := draft.FromEvent(&event)
	return Draft{d}, err
}

// JSON returns the event as compact JSON, with its personal values in the clear.
func (d Draft) JSON() string { return d.draft.Text }

// Masked returns the event as JSON in which mask stands for each value and key that
// will be sealed. An object may then have that key more than once.
func (d Draft) Masked(mask string) string { return d.draft.Masked(mask) }

// People returns the aliases of each person whom the event names or mentions.
func (d Draft) People() [][]Alias {
	people := make([][]Alias, len(d.draft.People))
	for i, person := range d.draft.People {
		people[i] = slices.Clone(person.Aliases)
	}
	return people
}

// Weight is about the bytes that the event takes once it is sealed, which is much
// more than its JSON if it names many people. Bound a batch by it.
func (d Draft) Weight() int { return d.draft.Weight() }

// Time returns the event's time, which is zero if it has none.
func (d Draft) Time() time.Time { return d.draft.Time }

// HasID reports whether the event has an id.
func (d Draft) HasID() bool { return d.draft.HasID() }

// WithID returns the event with an id, which is stored in the clear and must be
// ASCII letters, digits and dashes. An event that has an id keeps it.
func (d Draft) WithID(id string) Draft { return Draft{d.draft.WithID(id)} }

// ClearDigest is a SHA-256 digest of the parts of the event that will be stored
// in the clear. No personal value goes into it, so an id may be derived from it.
func (d Draft) ClearDigest() [32]byte { return d.draft.ClearDigest() }

// Format says what is safe in the records of another system's log. Everything
// else in them is sealed.
type Format struct{ format *draft.Format }

// NewFormat lists the safe fields of a record as dotted paths, in which "*"
// stands for any key or list item, and `\.` is a dot inside a key. A path covers
// a scalar or a list of scalars; one that ends in ".**" covers everything below it.
// A safe string is sealed all the same when it mentions a person.
func NewFormat(name string, safe ...string) Format { return Format{draft.NewFormat(name, safe)} }

// And returns the format with what is safe in another as well. It keeps its name.
func (f Format) And(other Format) Format { return Format{f.format.And(other.format)} }

// OwnedValue says that one value in a record, with whatever is below it and is not
// safe, is one person's own. Or it gives that person one more alias.
type OwnedValue = draft.OwnedValue

// Draft checks an event whose Data is a record of this format. A value that is
// neither safe nor owned belongs to everyone the event names, or else to the
// log. So does one whose owner turns out not to be a person, and so do the
// fields of a person who has no alias. An e-mail address that is the ID of a party
// of type "service" is a machine's, and belongs to the log.
func (f Format) Draft(event Event, owned ...OwnedValue) (Draft, error) {
	d, err := f.format.Draft(&event, owned)
	return Draft{d}, err
}
