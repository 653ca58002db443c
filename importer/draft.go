package importer

import (
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

const (
	// maxSplitGrowth bounds what a split record's events add, as a multiple of its size.
	// Each repeats the record's other fields, and takes about eventOverhead besides.
	maxSplitGrowth = 16
	eventOverhead  = 512
)

var errNotUTF8 = fileWideError("not valid UTF-8; name the file's encoding with --encoding, such as windows-1252")

// fileWideError is a cause that is likely to hold for much of a file, and is told once.
type fileWideError string

func (e fileWideError) Error() string { return string(e) }

// skipError is the reason why a record is no event, and no fault either.
type skipError string

func (e skipError) Error() string { return string(e) }

// event is what a record becomes. A record may become several.
type event struct {
	draft  lethe.Draft
	format string
	// dropped are the names of the credentials that the record held.
	dropped []string
	// derived is set when the record has no id of its own.
	derived derivedID
	// origin is set for an exported event that the log's own check could miss.
	origin *origin
}

// drafter turns records into events. It is not safe for concurrent use.
type drafter struct {
	*settings
	// order is that of the dates in the file being read.
	order  func() DateOrder
	record record
	cast   cast
	// foreign is set if the last record was not native, and so the next is unlikely to be.
	foreign bool
}

// draft appends the events of one record, or none with an error. No error quotes
// the record. known is the record's format, if its container has told that.
func (d *drafter) draft(events []event, text []byte, known *format) ([]event, error) {
	d.record.steps = 0
	more, err := d.draftAny(events, text, known)
	if d.record.steps > maxSteps {
		err = errTooManySteps
	}
	if err == nil {
		return more, nil
	}
	if !utf8.Valid(text) {
		err = errNotUTF8
	}
	return events, err
}

func (d *drafter) draftAny(events []event, text []byte, known *format) ([]event, error) {
	// No record of another format is a valid native event, so the order of these
	// tries changes only the speed.
	if known == nil && (d.forced == native || d.forced == nil && !d.foreign) {
		draft, err := lethe.ParseEvent(text)
		if err == nil || d.forced == native {
			return append(events, event{draft: draft, format: native.name}), err
		}
	}
	f, err := d.open(text, known)
	d.foreign = f != nil
	switch {
	case f == nil && d.forced == nil:
		return d.draftUnknown(events, text, err)
	case err != nil:
		return nil, err
	case f == exported:
		e, err := d.draftExported(known != nil)
		return append(events, e), err
	}
	s := f.scope(&d.record)
	if reason := f.skip.text(s); reason != "" {
		return nil, skipError(reason)
	}
	if list := firstOf(f.split, s); list >= 0 && d.record.kind(list) == '[' {
		return d.draftItems(events, f, list)
	}
	e, err := d.draftRecord(f, "")
	return append(events, e), err
}

// open parses a record, or the one embedded in it, and returns its format if it has one.
func (d *drafter) open(text []byte, f *format) (*format, error) {
	r := &d.record
	if err := r.parse(text); err != nil {
		return nil, err
	}
	if f == nil {
		if f = d.recognise(r); f == nil {
			return nil, nil
		}
	}
	n := firstOf(f.embedded, r.root())
	if n < 0 {
		return f, nil
	}
	name, inner := r.nodes[n].name, r.raw(n)
	if r.kind(n) == '"' {
		inner = r.scalar(n)
	}
	if err := r.parse([]byte(inner)); err != nil {
		return f, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

// draftUnknown takes a record that has no other format's marks as a native event.
func (d *drafter) draftUnknown(events []event, text []byte, parseErr error) ([]event, error) {
	draft, err := lethe.ParseEvent(text)
	switch {
	case err == nil:
		return append(events, event{draft: draft, format: native.name}), nil
	case parseErr != nil:
		return nil, err
	}
	for _, f := range d.formats {
		// A page of an API's answer may have lost its marks with its records.
		if reason := f.skip.text(d.record.root()); reason != "" && f.lists != nil {
			return nil, skipError(reason)
		}
	}
	if fields := gjson.GetMany(d.record.text, "action", "actor", "targets"); !fields[0].Exists() && !fields[1].Exists() && !fields[2].Exists() {
		return nil, fmt.Errorf("not in a known format, so describe it with --rules; as a native event: %w", err)
	}
	return nil, err
}

// draftItems makes an event of the record for each item of a list in it.
func (d *drafter) draftItems(events []event, f *format, list int32) ([]event, error) {
	r := &d.record
	before, after := r.text[:r.nodes[list].start+1], r.text[r.nodes[list].end-1:]
	var items []string
	for n := list + 1; n < r.nodes[list].next; n = r.nodes[n].next {
		items = append(items, r.raw(n))
	}
	if (len(items)-1)*(len(before)+len(after)+eventOverhead) > min(maxSplitGrowth*len(r.text), lethe.MaxBatchBytes/2) {
		return nil, fmt.Errorf("%s: has too many items to repeat the rest of the record for each", r.nodes[list].name)
	}
	if len(items) < 2 {
		e, err := d.draftRecord(f, "")
		return append(events, e), err
	}
	for i, item := range items {
		if err := r.parse([]byte(before + item + after)); err != nil {
			return nil, err
		}
		e, err := d.draftRecord(f, "-"+strconv.Itoa(i+1))
		if err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}

// draftRecord makes an event of the parsed record by a format's rules.
func (d *drafter) draftRecord(f *format, idSuffix string) (_ event, err error) {
	s := f.scope(&d.record)
	e := lethe.Event{ID: f.id.text(s), Source: f.name, Action: f.action.text(s), Outcome: f.outcome.text(s)}
	if e.ID != "" {
		e.ID += idSuffix
	}
	if account := f.account.text(s); account != "" {
		e.Source += ":" + account
	}
	if e.Action == "" {
		return event{}, f.missing(&f.action[len(f.action)-1], s)
	}
	if e.Time, err = d.readTime(f, s); err != nil {
		return event{}, err
	}
	if err := d.cast.fill(f, s); err != nil {
		return event{}, err
	}
	e.Actor, e.Targets = d.cast.actor(), d.cast.parties[1:]
	e.Action = d.cast.withoutNames(e.Action)
	return f.seal(e, s, d.cast.owned(&d.record))
}

// seal completes an event with the record, less its credentials.
func (f *format) seal(e lethe.Event, s scope, owned []lethe.OwnedValue) (sealed event, err error) {
	credentials := f.credentialsIn(s)
	for _, n := range credentials {
		sealed.dropped = append(sealed.dropped, s.record.nodes[n].name)
	}
	e.Data, sealed.format = s.record.without(credentials), f.name
	sealed.draft, err = f.safeIn(s).Draft(e, owned...)
	return sealed, err
}

func (d *drafter) readTime(f *format, s scope) (time.Time, error) {
	text, from := f.time.choose(s)
	switch {
	case text == "" && f.timeOptional:
		return time.Time{}, nil
	case text == "":
		return time.Time{}, f.missing(&f.time[0], s)
	}
	zone := d.zone
	if f.inUTC {
		zone = time.UTC
	}
	at, err := parseTime(text, zone, d.order)
	if err != nil {
		return at, fmt.Errorf("%s: %w", from.field(s), err)
	}
	return at, nil
}

func (f *format) missing(needed *option, s scope) error {
	return fmt.Errorf("%s: missing, and a %s record needs it", needed.field(s), f.name)
}
