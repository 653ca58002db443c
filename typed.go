package lethe

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/typed"
)

// Type is a kind of event whose data is the struct T, as encoding/json writes it.
//
// A field tagged pii:"true" is sealed, whatever its type and however deep it is.
// Every other field is stored in the clear, unchanged. The tags are:
//
//	pii:"true"     sealed under the type's owner
//	pii:"email"    the same, and the address becomes an alias of the owner
//	pii:"false"    a map, an interface or raw JSON that is safe in the clear
//	owner:"Field"  beside pii: the owner is the person whose id is in that field
//	               of the same struct
//
// An owner's id is an id in the event's Source, like that of a [Party], and erasing
// by it erases the owner. A field or a stream's name that holds it is in the clear
// unless tagged, so let it be an id that says nothing about the person.
type Type[T any] struct {
	schema *typed.Schema
	// older reads each earlier version of the type.
	older map[int]func(StoredEvent) (Typed[T], error)
}

// TypeOption declares something about a [Type].
type TypeOption func(*typed.Declaration)

// OwnedBy declares that the type's tagged fields belong to the person whose id is
// in a field of the struct, which is named as in Go.
func OwnedBy(field string) TypeOption { return func(d *typed.Declaration) { d.OwnerField = field } }

// OwnedByStream declares that the type's tagged fields belong to the stream's
// subject: the person whose id is the stream's name after its last slash.
func OwnedByStream() TypeOption { return func(d *typed.Declaration) { d.OwnedByStream = true } }

// DataVersion declares the version of the type's data, which is 1 unless told. See [Upgrade].
func DataVersion(version int) TypeOption { return func(d *typed.Declaration) { d.Version = version } }

// Register makes T the type of an action, for the whole program. It refuses a
// tagged field that has no owner, and an interface, raw JSON or map of anything but
// structs that has no pii tag. From then on, the action takes typed events only.
func Register[T any](action string, options ...TypeOption) (*Type[T], error) {
	declaration := typed.Declaration{Action: action, Version: 1, Type: reflect.TypeFor[T]()}
	for _, option := range options {
		option(&declaration)
	}
	schema, err := typed.Register(declaration)
	if err != nil {
		return nil, err
	}
	return &Type[T]{schema: schema, older: map[int]func(StoredEvent) (Typed[T], error){}}, nil
}

// MustRegister is [Register] for a package's variables. It panics on an error.
func MustRegister[T any](action string, options ...TypeOption) *Type[T] {
	t, err := Register[T](action, options...)
	if err != nil {
		panic(err)
	}
	return t
}

// Upgrade lets newer read the events of an older version of its action, and all
// that the older one can read. Call it as the program starts; it returns newer. It
// panics if the two are not versions of one action, in that order.
func Upgrade[Old, New any](older *Type[Old], newer *Type[New], convert func(Old) New) *Type[New] {
	if older.Action() != newer.Action() || older.schema.Version >= newer.schema.Version {
		panic(fmt.Sprintf("lethe: %q version %d cannot be upgraded to %q version %d",
			older.Action(), older.schema.Version, newer.Action(), newer.schema.Version))
	}
	for version := 1; version <= older.schema.Version; version++ {
		if version == older.schema.Version || newer.older[version] == nil {
			newer.older[version] = func(event StoredEvent) (Typed[New], error) {
				old, err := older.Decode(event)
				if err != nil {
					return Typed[New]{}, err
				}
				return Typed[New]{event, convert(old.Value), old.Subject}, nil
			}
		}
	}
	return newer
}

// Action returns the action of the type's events.
func (t *Type[T]) Action() string { return t.schema.Action }

// New returns an event of the type. Set its Actor, Time or other fields as needed.
func (t *Type[T]) New(value T) Event {
	return Event{Action: t.schema.Action, Payload: t.schema.Payload(&value)}
}

// Is reports whether an event has the type's action.
func (t *Type[T]) Is(event StoredEvent) bool { return event.Action == t.schema.Action }

// Decode reads an event of the type, or of a version that [Upgrade] leads from. An
// erased string reads [Redacted] and any other erased value as JSON's null
// leaves it, which is zero.
func (t *Type[T]) Decode(event StoredEvent) (Typed[T], error) {
	decoded := Typed[T]{StoredEvent: event}
	if read := t.older[event.DataVersion]; read != nil && t.Is(event) {
		return read(event)
	}
	data, subject, err := t.schema.Readable(&event)
	if err != nil {
		return decoded, err
	}
	if decoded.Subject = subject; json.Unmarshal(data, &decoded.Value) != nil {
		// The library's message may quote a value.
		return decoded, model.Invalidf("event %d does not fit the type %s; give the changed type a new DataVersion, and an Upgrade", event.Seq, t.schema.Type)
	}
	return decoded, nil
}

// Typed is a stored event with its value.
type Typed[T any] struct {
	StoredEvent
	Value T
	// Subject is the subject id of the type's owner, which a projection keeps beside
	// their personal columns. It is empty if the type declares no owner, or if the
	// event arrived after the owner's erasure.
	Subject string
}

func (e Typed[T]) sealedAt(path string) SealedValue {
	for _, value := range e.Sealed {
		if value.Path == path {
			return value
		}
	}
	return SealedValue{}
}

// IsRedacted reports whether a tagged field is erased or its key lost, which tells
// its zero from a real one. The path is JSON keys and list indexes, as the event was
// stored, with dots between: "guests.0.age".
func (e Typed[T]) IsRedacted(path string) bool { return e.sealedAt(path).Redacted }

// SubjectOf returns the subject id of the owner of the tagged field at a path.
func (e Typed[T]) SubjectOf(path string) string { return e.sealedAt(path).Subject }
