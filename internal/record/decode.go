package record

import (
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
)

// Decode returns the event as callers read it.
func (o *Opened) Decode() (model.StoredEvent, error) {
	text, err := o.JSON()
	event := model.StoredEvent{Seq: o.Seq, RecordedAt: o.RecordedAt, Erased: o.Erased, KeyLost: o.KeyLost, JSON: text}
	gjson.ParseBytes(text).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			event.ID = Text(value)
		case "source":
			event.Source = value.Str
		case "format":
			event.Format = value.Str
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
	return event, err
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
