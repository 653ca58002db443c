package api

import (
	"encoding/json/jsontext"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// schemaName starts each name with a capital, whether or not the type is exported.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	return strings.ToUpper(name[:1]) + name[1:]
}

// The types below only describe events for the document. The library reads and writes
// their JSON, which keeps every value as it was given.

// anyJSON is any JSON value.
type anyJSON struct{}

func (anyJSON) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// identifier is an id, which many systems write as a number.
type identifier struct{}

func (identifier) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}}
}

type party struct {
	_        struct{}   `additionalProperties:"true"`
	Type     string     `json:"type,omitzero" doc:"A party is a person if this is user or missing, or if it has email or personal."`
	ID       identifier `json:"id,omitzero"`
	Login    identifier `json:"login,omitzero"`
	Name     string     `json:"name,omitzero"`
	Email    string     `json:"email,omitzero"`
	Personal anyJSON    `json:"personal,omitzero" doc:"More of the person's own values."`
	Subject  string     `json:"subject,omitzero" readOnly:"true" doc:"The person's pseudonym, which Lethe sets."`
}

// Event is exported so that storedEvent can embed it.
type Event struct {
	ID      identifier `json:"id,omitzero" doc:"With the source, the time and the content, makes a retry a duplicate. The default is a new ULID."`
	Source  string     `json:"source,omitzero" doc:"The system that the event comes from. People's ids and logins are scoped to it."`
	Stream  string     `json:"stream,omitzero"`
	Action  string     `json:"action"`
	Time    time.Time  `json:"time,omitzero"`
	Actor   party      `json:"actor,omitzero"`
	Targets []party    `json:"targets,omitzero"`
	Context anyJSON    `json:"context,omitzero" doc:"Belongs to the actor, and is always sealed."`
	Outcome string     `json:"outcome,omitzero"`
	Data    anyJSON    `json:"data,omitzero" doc:"Strings in it that mention a person are sealed."`
}

type storedEvent struct {
	Seq        int64     `json:"seq"`
	RecordedAt time.Time `json:"recorded_at"`
	Event
	StreamVersion int64  `json:"stream_version,omitzero"`
	DataVersion   int    `json:"data_version,omitzero"`
	Format        string `json:"format,omitzero" doc:"The system whose record an imported event's data is."`
	KeyLost       bool   `json:"key_lost,omitzero" doc:"A value reads [redacted] because a key is lost, although nobody erased it."`
}

// eventJSON is an event as the library gives it.
type eventJSON jsontext.Value

func (e eventJSON) MarshalJSON() ([]byte, error) { return e, nil }

func (eventJSON) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[storedEvent](), true, "")
}
