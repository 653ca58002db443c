package record

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/typed"
)

// Decode returns the event as callers read it.
func (o *Opened) Decode() (model.StoredEvent, error) {
	text, err := o.JSON()
	event := model.StoredEvent{Seq: o.Seq, StreamVersion: o.StreamVersion, RecordedAt: o.RecordedAt, Erased: o.Erased, KeyLost: o.KeyLost, JSON: text}
	event.Unsealed = slices.ContainsFunc(o.values, func(values []string) bool { return values != nil })
	for _, envelope := range o.Envelopes {
		// The ids of days and of the log sort after every subject's.
		if count, _ := slices.BinarySearch(envelope.Owners, datedPrefix); count > 0 {
			event.Owners = append(event.Owners, envelope.Owners[:count:count])
		}
	}
	gjson.ParseBytes(text).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			event.ID = Text(value)
		case "source":
			event.Source = value.Str
		case "format":
			event.Format = value.Str
		case "stream":
			event.Stream = value.Str
		case "data_version":
			event.DataVersion = int(value.Num)
		case "action":
			event.Action = value.Str
		case "time":
			event.Time, _ = time.Parse(time.RFC3339, value.Str) // zero for null
		case "actor":
			if value.IsObject() {
				event.Actor = new(decodeParty(value))
			}
		case "targets":
			forEachItem(value, func(target gjson.Result) { event.Targets = append(event.Targets, decodeParty(target)) })
		case "context":
			event.Context = json.RawMessage(value.Raw)
		case "outcome":
			event.Outcome = value.Str
		case "data":
			event.Data = json.RawMessage(value.Raw)
		}
		return true
	})
	if event.DataVersion != 0 && len(o.Envelopes) > 0 {
		event.Sealed = o.appendSealed(nil, gjson.Get(o.Event, "data"), "")
	}
	return event, err
}

// appendSealed lists the placeholders in a typed event's data.
func (o *Opened) appendSealed(list []model.SealedValue, value gjson.Result, path string) []model.SealedValue {
	if !strings.Contains(value.Raw, draft.Marker) {
		return list
	}
	if value.Type == gjson.JSON {
		value.ForEach(func(key, item gjson.Result) bool {
			if strings.HasPrefix(key.Str, draft.Marker) {
				key.Str = o.sealedKey(key.Raw)
			}
			if strings.Contains(item.Raw, draft.Marker) {
				list = o.appendSealed(list, item, typed.ExtendPath(path, key))
			}
			return true
		})
		return list
	}
	envelope, _, _, ok := o.cutPlaceholder(value.Raw[strings.Index(value.Raw, draft.Marker):])
	if !ok || slices.Contains(o.Envelopes[envelope].Owners, LogOwner) {
		return list
	}
	sealed := model.SealedValue{Path: path, Redacted: o.values[envelope] == nil}
	if owners := o.Envelopes[envelope].Owners; len(owners) > 0 {
		sealed.Subject = owners[0]
	}
	return append(list, sealed)
}

// sealedKey reads a map's key that was sealed because it holds the marker.
func (o *Opened) sealedKey(placeholder string) string {
	key, _ := o.splice(nil, placeholder, false, func(string, bool) string { return `""` })
	return gjson.ParseBytes(key).Str
}

func decodeParty(object gjson.Result) (party model.Party) {
	object.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "type":
			party.Type = value.Str
		case "id":
			party.ID = Text(value)
		case "login":
			party.Login = Text(value)
		case "name":
			party.Name = value.Str
		case "email":
			party.Email = value.Str
		case "personal":
			party.Personal = json.RawMessage(value.Raw)
		case "subject":
			party.Subject = value.Str
		}
		return true
	})
	return party
}
