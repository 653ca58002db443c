// Package record encodes an event as the one line of JSON that is stored, hashed
// and archived, and reads it back. docs/format.md specifies it.
package record

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/lethe/lethe/internal/seal"
)

// LogOwner is the owner id of the log's key for values that are nobody's.
const LogOwner = "log"

// A record has one layout, byte for byte, so it is read by cutting at these.
const (
	beforeLog           = `{"v":1,"log":"`
	beforeSeq           = `","seq":`
	beforeStreamVersion = `,"stream_version":`
	beforeRecordedAt    = `,"recorded_at":"`
	beforeEvent         = `","event":`
	beforeSalt          = `,"salt":"`
	beforeMark          = `","mark":"`
	beforeEnvelopes     = `","sealed":[`
	beforeOwners        = `{"owners":[`
	beforeBox           = `],"box":"`
	afterBox            = `"}`
	afterEnvelopes      = `]}`
)

// ErrMalformed means that bytes are not a record of a known version.
var ErrMalformed = errors.New("the record is malformed")

// Record is a parsed record. Its strings are parts of Line.
type Record struct {
	Line       string
	LogID      string
	Seq        int64
	RecordedAt time.Time
	// StreamVersion is zero for an event on no stream.
	StreamVersion int64
	// Event is the event's JSON, with a placeholder for each sealed value.
	Event      string
	Envelopes  []Envelope
	salt, mark string
}

// Envelope holds the values that have the same owners. One without owners stands
// for values that were discarded because an owner had already been erased.
type Envelope struct {
	Owners []string
	box    string
}

// Parse splits a record. It does not look inside the event.
func Parse(line string) (*Record, error) {
	r := &Record{Line: line}
	c := cutter{rest: line, ok: true}
	c.expect(beforeLog)
	r.LogID = c.until(beforeSeq)
	seq, streamVersion, onStream := strings.Cut(c.until(beforeRecordedAt), beforeStreamVersion)
	recordedAt := c.until(beforeEvent)
	end := saltAt(c.rest)
	if !c.ok || end < 2 {
		return nil, ErrMalformed
	}
	r.Event, c.rest = c.rest[:end], c.rest[end+len(beforeSalt):]
	r.salt, r.mark, _ = strings.Cut(c.until(beforeEnvelopes), beforeMark)
	for c.ok && c.rest != afterEnvelopes {
		if len(r.Envelopes) > 0 {
			c.expect(",")
		}
		c.expect(beforeOwners)
		var envelope Envelope
		if owners := c.until(beforeBox); owners != "" {
			envelope.Owners = strings.Split(strings.Trim(owners, `"`), `","`)
		}
		envelope.box = c.until(afterBox)
		r.Envelopes = append(r.Envelopes, envelope)
	}
	var seqErr, timeErr error
	r.Seq, seqErr = strconv.ParseInt(seq, 10, 64)
	if onStream && seqErr == nil {
		r.StreamVersion, seqErr = strconv.ParseInt(streamVersion, 10, 64)
	}
	r.RecordedAt, timeErr = time.Parse(time.RFC3339, recordedAt)
	if !c.ok || seqErr != nil || timeErr != nil || r.Event[0] != '{' || r.Event[end-1] != '}' {
		return nil, ErrMalformed
	}
	return r, nil
}

// saltAt finds the last beforeSalt: nothing after the event can hold that text, though
// the event may. Going from colon to colon is several times faster than LastIndex.
func saltAt(text string) int {
	const colon = len(beforeSalt) - len(`:"`)
	for at := strings.LastIndexByte(text, ':'); at >= colon; at = strings.LastIndexByte(text[:at], ':') {
		if strings.HasPrefix(text[at-colon:], beforeSalt) {
			return at - colon
		}
	}
	return -1
}

type cutter struct {
	rest string
	ok   bool
}

func (c *cutter) expect(text string) {
	var found bool
	c.rest, found = strings.CutPrefix(c.rest, text)
	c.ok = c.ok && found
}

func (c *cutter) until(text string) string {
	before, after, found := strings.Cut(c.rest, text)
	c.rest, c.ok = after, c.ok && found
	return before
}

func (r *Record) decodeSalt() (seal.Salt, error) {
	salt, err := base64.StdEncoding.DecodeString(r.salt)
	if err != nil || len(salt) != seal.SaltSize {
		return seal.Salt{}, ErrMalformed
	}
	return seal.Salt(salt), nil
}

// Stamp is the part of a record that is known only under the head lock.
type Stamp struct {
	LogID              string
	Seq, StreamVersion int64
	// RecordedAt is from [FormatTime].
	RecordedAt string
}

// FormatTime writes a recording time.
func FormatTime(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

// stampRoom is the most that a stamp adds to a record, apart from its log's id.
const stampRoom = len(beforeLog+beforeSeq+beforeStreamVersion+beforeRecordedAt+time.RFC3339Nano+beforeEvent) + 2*len("1099511627776")

// Line completes a sealed event as a record. The first call writes the stamp into
// the room left for it, so that the event is not copied while the head is locked.
func (s *Sealed) Line(stamp Stamp) string {
	front := append(append(append(make([]byte, 0, 192), beforeLog...), stamp.LogID...), beforeSeq...)
	front = append(appendNumbers(front, stamp.Seq, stamp.StreamVersion), beforeRecordedAt...)
	front = append(append(front, stamp.RecordedAt...), beforeEvent...)
	room := s.room
	if s.room = nil; len(room) < len(front) {
		return string(front) + s.body
	}
	// These bytes are written this once, and those of the body follow them.
	room = room[len(room)-len(front):]
	copy(room, front)
	return unsafe.String(&room[0], len(front)+len(s.body))
}

func appendNumbers(dst []byte, seq, streamVersion int64) []byte {
	if dst = strconv.AppendInt(dst, seq, 10); streamVersion != 0 {
		dst = strconv.AppendInt(append(dst, beforeStreamVersion...), streamVersion, 10)
	}
	return dst
}
