package draft

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/typed"
)

func (p *parser) checkNames(f *fields) error {
	if f.action.Type == gjson.Null || f.action.Type == gjson.String && strings.TrimSpace(f.action.Str) == "" {
		return refuse("action", "is required")
	}
	if strings.HasPrefix(f.action.Str, model.OwnPrefix) && !p.isOwn() && !p.isActivity {
		return refuse("action", "the prefix %q is for Lethe's own events", model.OwnPrefix)
	}
	if f.outcome.Type != gjson.Null && f.outcome.Type != gjson.String {
		return refuse("outcome", "must be a string")
	}
	p.source = f.source.Str
	if err := checkName("action", f.action); err != nil {
		return err
	}
	if p.payload == nil && typed.IsRegistered(f.action.Str) {
		return refuse("action", "has a registered type, whose tags say what is personal: make the event with the type's New")
	}
	if err := checkName("stream", f.stream); err != nil {
		return err
	}
	return checkName("source", f.source)
}

// checkName checks a value that is always stored in the clear.
func checkName(field string, value gjson.Result) error {
	switch {
	case value.Type == gjson.Null:
		return nil
	case value.Type != gjson.String:
		return refuse(field, "must be a string")
	case len(value.Str) > model.MaxNameBytes:
		return refuse(field, "is over the limit of %d bytes", model.MaxNameBytes)
	case strings.Contains(value.Str, Marker) || strings.Contains(value.Str, "\x00"):
		return refuse(field, "must not hold %q or a NUL character", Marker)
	case len(mention.Addresses(mention.Readable(value.Str))) > 0:
		return refuse(field, "holds an e-mail address, which could never be erased; move it to actor, targets or data")
	}
	return nil
}

// identifier reads an id, which many systems write as a number.
func identifier(field string, value gjson.Result) (string, error) {
	switch value.Type {
	case gjson.Null, gjson.String:
		return value.Str, nil
	case gjson.Number:
		return value.Raw, nil
	}
	return "", refuse(field, "must be a string or a number")
}

// otherTimeLayouts are unambiguous spellings of a time that RFC 3339 lacks.
var otherTimeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 UTC", "2006-01-02T15:04:05 Z0700 MST",
}

// parseTime reports a time that was not in RFC 3339 as respelled.
func parseTime(value gjson.Result) (at time.Time, respelled bool, err error) {
	if value.Type == gjson.Null {
		return time.Time{}, false, nil
	}
	text := value.Str
	// Go also reads a one-digit hour, a decimal comma and any number of decimals, which others do not.
	if at, err = time.Parse(time.RFC3339, text); err == nil && text[13] == ':' && text[19] != ',' && strings.IndexAny(text[19:], "Z+-") <= len(".999999999") {
		return at, false, checkOffset(text, at)
	}
	text = strings.ToUpper(strings.TrimSpace(text))
	if len(text) > 10 && text[10] == ' ' {
		text = text[:10] + "T" + text[11:]
	}
	for _, layout := range otherTimeLayouts {
		if at, err = time.Parse(layout, text); err == nil {
			return at, true, checkOffset(text, at)
		}
	}
	if _, err = time.Parse(time.RFC3339, text+"Z"); err == nil {
		return at, false, refuse("time", "has no time zone; end it with Z for UTC, or with an offset such as +01:00")
	}
	return at, false, refuse("time", "must be a string in RFC 3339, such as 2026-03-01T09:30:00Z")
}
