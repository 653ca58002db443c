// Package draft checks an event and decides which of its values are sealed, and
// under whom. It needs no keys and no store.
package draft

import (
	"crypto/sha256"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/model"
)

// Marker starts the string that stands for a sealed value in a record. A
// caller's string that holds it is sealed too, so it is never ambiguous.
const Marker = "[sealed:"

// Owners that are not an index into [Draft.People].
const (
	// Log owns what is sealed and is nobody's.
	Log = -1
	// Everyone is all the people of the event, or the log if there are none.
	Everyone = -2
	// Nobody owns a value that is discarded, and so reads as erased.
	Nobody = -3
)

// Draft is a checked event. It is not changed once made.
type Draft struct {
	// Text is the event as compact JSON, without an id that [Draft.WithID] gave it.
	Text string
	// People are the persons among the parties, then the addresses mentioned.
	People []Person
	// Values are the parts of Text to seal, in order. One that is an object or a
	// list may have strings with more owners inside it, which follow it.
	Values []Value
	// Time is zero if the event has none.
	Time time.Time
	// ID is the event's id, if it has one.
	ID string
	// AddedID reports that ID is not in Text.
	AddedID bool
	// DataAt, unless it is zero, is the offset of the key of a caller's data that ends
	// Text. Nothing from there on is indexed.
	DataAt int
	// QueuedAt is set for an event from the inbox. If it has no time, this says
	// whether it happened before an erasure.
	QueuedAt time.Time
}

// Person is someone whom an event names.
type Person struct {
	// Aliases start with the one whose subject this is; the others point to it.
	Aliases []model.Alias
	// SubjectAt is the offset of the party's closing brace, where its subject id
	// goes. It is zero for someone who is only mentioned.
	SubjectAt int
}

// Value is a span of [Draft.Text] that holds one JSON value or object key.
type Value struct {
	Start, End int
	// Owners are sorted indexes into [Draft.People], or the constants above.
	Owners []int
}

// Happened is when the event happened, if that is known.
func (d *Draft) Happened() time.Time {
	if d.Time.IsZero() {
		return d.QueuedAt
	}
	return d.Time
}

// HasSoundID reports false for an added id that could be personal or be misread.
func (d *Draft) HasSoundID() bool {
	return !d.AddedID || d.ID != "" && !strings.ContainsFunc(d.ID, func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

// Weight is about the bytes that the event takes once it is sealed.
func (d *Draft) Weight() int {
	const perPerson, perValue = 512, 48
	return len(d.Text) + perPerson*max(len(d.People)-1, 0) + perValue*len(d.Values)
}

// HasID reports whether the event has an id.
func (d *Draft) HasID() bool { return d.ID != "" }

// WithID returns the event with an id, unless it has one.
func (d *Draft) WithID(id string) *Draft {
	if d.HasID() {
		return d
	}
	copied := *d
	copied.ID, copied.AddedID = id, true
	return &copied
}

// AppendOpening appends what stands for the first byte of Text: the opening
// brace, and the id if that was added.
func (d *Draft) AppendOpening(dst []byte) []byte {
	dst = append(dst, '{')
	if d.AddedID {
		dst = append(dst, `"id":`...)
		dst = append(AppendString(dst, d.ID), ',')
	}
	return dst
}

// Plain returns the whole event, in the clear.
func (d *Draft) Plain() string {
	if !d.AddedID {
		return d.Text
	}
	return string(d.AppendOpening(nil)) + d.Text[1:]
}

// ClearDigest hashes Text without the values to seal.
func (d *Draft) ClearDigest() [sha256.Size]byte {
	clearText := make([]byte, 0, len(d.Text))
	done := 0
	for _, value := range d.Values {
		if value.Start >= done {
			clearText = append(append(clearText, d.Text[done:value.Start]...), 0)
			done = value.End
		}
	}
	return sha256.Sum256(append(clearText, d.Text[done:]...))
}
