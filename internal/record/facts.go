package record

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

// Facts are what a record says without any key. Columns and indexes are derived
// from them alone, so they hold nothing personal.
type Facts struct {
	ID, Outcome            Clear
	Source, Stream, Action string
	// Time is zero if the event has none.
	Time    time.Time
	Actor   PartyFacts
	Targets []PartyFacts
	// Subjects are the owners of the record's envelopes, sorted, without the log and Dated.
	Subjects []string
	// Dated is the day's key that some of its values also belong to, if any.
	Dated string
	// Data is the JSON of the event's data, with its placeholders. It may be left out
	// for a caller's event that has just been sealed.
	Data string
	// Mark is the record's keyed digest of its content, if it has one.
	Mark string
}

// Clear is a value that may have been sealed.
type Clear struct {
	Text   string
	Sealed bool
}

// PartyFacts hold a person's subject, or anything else's id.
type PartyFacts struct {
	Subject string
	ID      Clear
}

// Facts reads the record's facts.
func (r *Record) Facts() (*Facts, error) {
	facts := &Facts{Mark: r.mark}
	return facts, facts.read(r.Event, r.AppendOwners(nil))
}

// AppendOwners appends the owners of each envelope.
func (r *Record) AppendOwners(owners []string) []string {
	for _, envelope := range r.Envelopes {
		owners = append(owners, envelope.Owners...)
	}
	return owners
}

func (f *Facts) read(event string, owners []string) (err error) {
	slices.Sort(owners)
	f.Subjects = slices.DeleteFunc(slices.Compact(owners), func(id string) bool {
		if IsDated(id) {
			f.Dated = id
		}
		return id == LogOwner || IsDated(id)
	})
	gjson.Parse(event).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			f.ID = readClear(value)
		case "source":
			f.Source = value.Str
		case "stream":
			f.Stream = value.Str
		case "action":
			f.Action = value.Str
		case "outcome":
			f.Outcome = readClear(value)
		case "time":
			if value.Type != gjson.Null {
				f.Time, err = time.Parse(time.RFC3339, value.Str)
			}
		case "actor":
			f.Actor = readPartyFacts(value)
		case "targets":
			forEachItem(value, func(target gjson.Result) { f.Targets = append(f.Targets, readPartyFacts(target)) })
		case "data":
			f.Data = value.Raw
		}
		return true
	})
	if err != nil || f.Action == "" {
		return ErrMalformed
	}
	return nil
}

func forEachItem(list gjson.Result, visit func(gjson.Result)) {
	if list.IsArray() {
		list.ForEach(func(_, item gjson.Result) bool {
			visit(item)
			return true
		})
	}
}

// Text returns a string's content, or any other value's JSON with numbers digit
// for digit. Null is empty.
func Text(value gjson.Result) string {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str
	}
	return value.Raw
}

func readClear(value gjson.Result) Clear {
	if strings.HasPrefix(value.Str, draft.Marker) {
		return Clear{Sealed: true}
	}
	return Clear{Text: Text(value)}
}

func readPartyFacts(party gjson.Result) (facts PartyFacts) {
	party.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "subject":
			facts.Subject = value.Str
		case "id":
			facts.ID = readClear(value)
		}
		return true
	})
	if facts.Subject != "" {
		facts.ID = Clear{}
	}
	return facts
}

// IsOwn reports one of Lethe's own events.
func (f *Facts) IsOwn() bool { return strings.HasPrefix(f.Action, model.OwnPrefix) }

// When is the event's time, or else its recording time.
func (f *Facts) When(recordedAt time.Time) time.Time {
	if f.Time.IsZero() {
		return recordedAt
	}
	return f.Time
}

// AgesFrom is the earlier of the event's two times.
func (f *Facts) AgesFrom(recordedAt time.Time) time.Time {
	if when := f.When(recordedAt); when.Before(recordedAt) {
		return when
	}
	return recordedAt
}

// OldAt reports whether the event's age exceeds the period at some moment.
func (f *Facts) OldAt(recordedAt, now time.Time, keep model.Period) bool {
	return f.AgesFrom(recordedAt).Before(now.Add(-time.Duration(keep)))
}
