package importer

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

var errTyped = fileWideError("a typed event cannot be imported: only its Go type says what is personal in it")

// addedByLethe are the fields of an export that the caller did not give.
var addedByLethe = []string{"seq", "recorded_at", "stream_version", "key_lost"}

// draftExported makes an event of the parsed record, which Lethe exported.
func (d *drafter) draftExported(fromCSV bool) (e event, err error) {
	text := gjson.Parse(d.record.text)
	fields := text.Map()
	switch {
	case strings.HasPrefix(fields["action"].Str, "lethe."):
		return e, skipError("Lethe's own events")
	case fields["data_version"].Exists():
		return e, errTyped
	}
	recordedAt, err := time.Parse(time.RFC3339, fields["recorded_at"].Str)
	if err != nil {
		return e, errors.New("recorded_at: " + errNotATime.Error())
	}
	isTimed := fields["time"].Type != gjson.Null
	if !isTimed {
		fields["time"] = fields["recorded_at"] // or else it would be dated by this import
	}
	if fields["format"].Exists() {
		e, err = d.redraft(fields)
	} else {
		e.format = native.name
		e.draft, err = lethe.ParseEvent(asGiven(text, fields["time"]))
	}
	isRedacted := strings.Contains(text.Raw, lethe.Redacted)
	if !isTimed || fromCSV || isRedacted {
		e.origin = &origin{id: fields["id"].String(), seq: fields["seq"].Int(), recordedAt: recordedAt}
	}
	if isRedacted && e.origin.id != "" {
		e.origin.redacted = text.Raw
	}
	return e, err
}

// renumber drafts an exported record again, with a number after its id.
func (d *drafter) renumber(record string, number uint32) (lethe.Draft, error) {
	id := gjson.Get(record, "id")
	text := appendString([]byte(record[:id.Index]), fmt.Sprintf("%s-%d", id.String(), number))
	events, err := d.draft(nil, append(text, record[id.Index+len(id.Raw):]...), exported)
	if err != nil {
		return lethe.Draft{}, err
	}
	return events[0].draft, nil
}

// asGiven returns a native event without what Lethe added to it, and with a time.
func asGiven(exported, at gjson.Result) []byte {
	text := append(make([]byte, 0, len(exported.Raw)), '{')
	for key, value := range exported.ForEach {
		if slices.Contains(addedByLethe, key.Str) || key.Str == "time" && value.Type == gjson.Null {
			continue
		}
		text = append(append(separate(text), key.Raw...), ':')
		switch {
		case key.Str == "actor":
			text = appendParty(text, value)
		case key.Str == "targets" && value.IsArray():
			text = append(text, '[')
			for _, target := range value.ForEach {
				text = appendParty(separate(text), target)
			}
			text = append(text, ']')
		default:
			text = append(text, value.Raw...)
		}
	}
	if exported.Get("time").Type == gjson.Null {
		text = append(append(separate(text), `"time":`...), at.Raw...)
	}
	return append(text, '}')
}

func appendParty(text []byte, party gjson.Result) []byte {
	if !party.IsObject() {
		return append(text, party.Raw...)
	}
	text = append(text, '{')
	for key, value := range party.ForEach {
		// Someone who was erased has no alias, and so can have nothing personal.
		if key.Str != "subject" && (key.Str != "personal" || value.Str != lethe.Redacted) {
			text = append(append(append(separate(text), key.Raw...), ':'), value.Raw...)
		}
	}
	return append(text, '}')
}

// redraft seals an event that was imported before. It keeps the export's parties,
// because an erasure may have taken the values that the rules found them in.
func (d *drafter) redraft(fields map[string]gjson.Result) (event, error) {
	at, err := time.Parse(time.RFC3339, fields["time"].Str)
	if err != nil {
		return event{}, errors.New("time: " + errNotATime.Error())
	}
	e := lethe.Event{
		ID: fields["id"].String(), Source: fields["source"].Str, Stream: fields["stream"].Str, Action: fields["action"].Str,
		Time: at, Outcome: fields["outcome"].Str, Context: []byte(fields["context"].Raw), Data: []byte(fields["data"].Raw),
	}
	parties := []lethe.Party{readParty(fields["actor"])}
	for _, target := range fields["targets"].Array() {
		parties = append(parties, readParty(target))
	}
	if e.Targets = parties[1:]; fields["actor"].IsObject() {
		e.Actor = &parties[0]
	}
	f := d.named(fields["format"].Str)
	if !fields["data"].IsObject() { // it was erased whole
		draft, err := f.safe.Draft(e)
		return event{draft: draft, format: f.name}, err
	}
	if err := d.record.parse(e.Data); err != nil {
		return event{}, err
	}
	s := f.scope(&d.record)
	if err := d.cast.fill(f, s); err != nil {
		return event{}, err
	}
	places := make([]int, len(d.cast.parties))
	for i := range places {
		places[i] = slices.IndexFunc(parties, func(p lethe.Party) bool { return isSame(&p, &d.cast.parties[i]) })
	}
	var owned []lethe.OwnedValue
	for _, value := range d.cast.owned(&d.record) {
		if value.Party = places[value.Party]; value.Party >= 0 {
			owned = append(owned, value)
		}
	}
	return f.seal(e, s, owned)
}

func readParty(p gjson.Result) lethe.Party {
	return lethe.Party{
		Type: p.Get("type").Str, ID: p.Get("id").String(), Login: p.Get("login").String(),
		Name: p.Get("name").Str, Email: p.Get("email").Str, Personal: []byte(p.Get("personal").Raw),
	}
}

// appendExported turns a row of Lethe's CSV back into the event's JSON.
func appendExported(text []byte, columns []*field, cells []string) []byte {
	text, actor := append(text, '{'), []byte{'{'}
	for _, column := range columns {
		if cells[column.column] == "" {
			continue
		}
		// The export puts an apostrophe before what a spreadsheet would run.
		cell := strings.TrimPrefix(cells[column.column], "'")
		name, ofActor := strings.CutPrefix(unquote(string(column.key)), "actor_")
		value := []byte(cell)
		holdsJSON := slices.Contains([]string{"personal", "other", "targets", "context", "data"}, name)
		if !holdsJSON {
			value = appendString(nil, cell)
		} else if !jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true)) {
			value = []byte("?") // refused, and never read as further fields
		}
		switch {
		case !ofActor:
			text = append(append(appendString(separate(text), name), ':'), value...)
		case name != "other":
			actor = append(append(appendString(separate(actor), name), ':'), value...)
		default:
			actor = append(separate(actor), strings.TrimSuffix(strings.TrimPrefix(string(value), "{"), "}")...)
		}
	}
	if len(actor) > 1 {
		text = append(append(append(separate(text), `"actor":`...), actor...), '}')
	}
	return append(text, '}')
}
