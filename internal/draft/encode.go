package draft

import (
	"encoding/json"
	"encoding/json/jsontext"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/lethe/lethe/internal/model"
)

// FromEvent checks an event that a caller built in Go.
func FromEvent(event *model.Event) (*Draft, error) {
	if event.Payload != nil {
		return fromTyped(*event)
	}
	text, err := encode(event, "", 0)
	if err != nil {
		return nil, err
	}
	return parseWith(text, nil)
}

// activityName has a dot, which the actions of the engine's own events lack.
var activityName = regexp.MustCompile(`^[a-z_]+(\.[a-z_]+)+$`)

// FromActivity checks an event about the use of Lethe itself.
func FromActivity(activity model.Activity, actor *model.Party, at time.Time) (*Draft, error) {
	if !activityName.MatchString(activity.Name) {
		return nil, refuse("name", `must be two or more lower-case words with dots between, such as "account.created"`)
	}
	text, err := encode(&model.Event{Action: model.OwnPrefix + activity.Name, Time: at, Actor: actor, Targets: activity.Targets, Data: activity.Data}, "", 0)
	if err != nil {
		return nil, err
	}
	return (&parser{isActivity: true}).parse(text)
}

// EncodeParty returns a party's JSON, or nil for no party.
func EncodeParty(party *model.Party) (json.RawMessage, error) {
	var e encoder
	if party != nil {
		e.party(party)
	}
	return e.text, e.err
}

// AppendString appends text as a JSON string, with U+FFFD for invalid UTF-8.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// encoder writes compact JSON, and remembers the first field that is not valid.
type encoder struct {
	text []byte
	err  error
}

var encoders = sync.Pool{New: func() any { return &encoder{} }}

func (e *encoder) release() {
	if cap(e.text) <= 64<<10 {
		clear(e.text)
		*e = encoder{text: e.text[:0]}
		encoders.Put(e)
	}
}

func encode(event *model.Event, format string, dataVersion int) (string, error) {
	e := encoders.Get().(*encoder)
	defer e.release()
	e.text = append(e.text, '{')
	e.string("id", event.ID)
	e.string("source", event.Source)
	e.string("format", format)
	e.string("stream", event.Stream)
	e.string("action", event.Action)
	if !event.Time.IsZero() {
		e.name("time")
		at := event.Time
		if _, offset := at.Zone(); offset%60 != 0 {
			at = at.UTC() // RFC 3339 would drop the offset's seconds
		}
		e.text = append(at.AppendFormat(append(e.text, '"'), time.RFC3339Nano), '"')
	}
	if event.Actor != nil {
		e.name("actor")
		e.party(event.Actor)
	}
	if len(event.Targets) > 0 {
		e.name("targets")
		e.text = append(e.text, '[')
		for i := range event.Targets {
			e.separate()
			e.party(&event.Targets[i])
		}
		e.text = append(e.text, ']')
	}
	e.raw("context", event.Context)
	e.string("outcome", event.Outcome)
	if dataVersion != 0 {
		e.name("data_version")
		e.text = strconv.AppendInt(e.text, int64(dataVersion), 10)
	}
	e.raw("data", event.Data)
	return string(append(e.text, '}')), e.err
}

func (e *encoder) party(party *model.Party) {
	e.text = append(e.text, '{')
	e.string("type", party.Type)
	e.string("id", party.ID)
	e.string("login", party.Login)
	e.string("name", party.Name)
	e.string("email", party.Email)
	e.raw("personal", party.Personal)
	e.text = append(e.text, '}')
}

func (e *encoder) separate() {
	if last := e.text[len(e.text)-1]; last != '{' && last != '[' {
		e.text = append(e.text, ',')
	}
}

func (e *encoder) name(name string) {
	e.separate()
	e.text = append(append(append(e.text, '"'), name...), '"', ':')
}

func (e *encoder) string(name, value string) {
	if value == "" {
		return
	}
	e.name(name)
	var err error
	if e.text, err = jsontext.AppendQuote(e.text, value); err != nil && e.err == nil {
		e.err = refuse(name, "is not valid UTF-8")
	}
}

func (e *encoder) raw(name string, value json.RawMessage) {
	if len(value) == 0 || e.err != nil {
		return
	}
	e.name(name)
	e.text, e.err = appendCompact(e.text, name, value)
}
