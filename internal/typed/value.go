package typed

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
)

// tagged is a tagged field of one value.
type tagged struct {
	*member
	key           string
	value, object gjson.Result
	// path is set only if it was asked for.
	path string
}

// each visits the tagged fields in a value, in order. It also visits, with no member, any
// that a struct was not known to have.
func (n *node) each(value gjson.Result, path string, withPaths bool, visit func(tagged)) {
	if n == nil || value.Type != gjson.JSON || n.members == nil && n.items == nil {
		return
	}
	value.ForEach(func(key, item gjson.Result) bool {
		below := path
		if withPaths {
			below = ExtendPath(path, key)
		}
		if m := n.members[key.Str]; n.members == nil {
			n.items.each(item, below, withPaths, visit)
		} else if m == nil || m.sealed {
			visit(tagged{m, key.Str, item, value, below})
		} else {
			m.below.each(item, below, withPaths, visit)
		}
		return true
	})
}

// ExtendPath adds an object's key or a list's index to a [model.SealedValue] path.
func ExtendPath(path string, key gjson.Result) string {
	name := key.Str
	if key.Type == gjson.Number {
		name = strconv.Itoa(int(key.Num))
	}
	if path == "" {
		return name
	}
	return path + "." + name
}

type payload struct {
	schema *Schema
	value  any
}

// Payload takes a pointer to a value of the schema's type.
func (s *Schema) Payload(value any) model.Payload { return payload{s, value} }

func refuse(format string, args ...any) error {
	return &model.EventError{Field: "data", Problem: fmt.Sprintf(format, args...)}
}

func idAt(object gjson.Result, key string) string {
	if value := object.Get(gjson.Escape(key)); value.Type == gjson.Number {
		return value.Raw
	} else if value.Type == gjson.String {
		return value.Str
	}
	return ""
}

// These are encoding/json's, but for the fewest escapes, and that nothing is replaced or lost:
// two ids that are not UTF-8 could otherwise become one person.
var marshalOptions = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false),
	jsontext.PreserveRawStrings(false), jsontext.AllowInvalidUTF8(false), jsontext.AllowDuplicateNames(false))

func (p payload) Encode(stream string) (*model.EncodedPayload, error) {
	s := p.schema
	text, err := jsonv2.Marshal(p.value, marshalOptions)
	if err != nil {
		// The library's message may quote a value.
		return nil, refuse("the %s cannot be written as JSON: it has text that is not UTF-8, a cycle, a number that is not finite, or a marshaler that failed", s.Type)
	}
	encoded := &model.EncodedPayload{Data: string(text), Version: s.Version}
	root := gjson.Parse(encoded.Data)
	owners := map[string]int{}
	ownerOf := func(id, what string) int {
		if model.IsPlaceholder(id) && err == nil {
			err = refuse("%s has no owner, because %s", s.Type, what)
		}
		if _, known := owners[id]; !known {
			owners[id], encoded.Owners = len(encoded.Owners), append(encoded.Owners, model.PayloadOwner{ID: id})
		}
		return owners[id]
	}
	if s.OwnedByStream {
		ownerOf(stream[strings.LastIndexByte(stream, '/')+1:], "it is not on a stream whose name ends in a person's id")
	} else if s.OwnerField != "" {
		ownerOf(idAt(root, s.ownerKey), "its field "+s.OwnerField+" is empty")
	}
	s.root.each(root, "", false, func(field tagged) {
		if field.member == nil {
			// A later Go may write a struct otherwise, and what is not understood may be personal.
			err = refuse("the JSON of %s has a member that is none of its fields", s.Type)
			return
		}
		owner := 0
		if field.ownerKey != "" {
			id := idAt(field.object, field.ownerKey)
			if model.IsPlaceholder(id) && isZero(field.value.Raw) {
				return // an optional person who is left out
			}
			owner = ownerOf(id, fmt.Sprintf("%q is empty beside %q", field.ownerKey, field.key))
		}
		if field.address {
			encoded.Owners[owner].Addresses = append(encoded.Owners[owner].Addresses, field.value.Str)
		}
		encoded.Values = append(encoded.Values, model.PayloadValue{Start: field.value.Index, End: field.value.Index + len(field.value.Raw), Owner: owner})
	})
	return encoded, err
}

func isZero(raw string) bool {
	return slices.Contains([]string{`""`, "0", "null", "false", "[]", "{}", `"0001-01-01T00:00:00Z"`}, raw)
}

// Readable returns an event's data as the schema's type can take it, with null for
// each redacted value that is not a string, and the subject of the type's owner.
func (s *Schema) Readable(event *model.StoredEvent) (data []byte, subject string, err error) {
	switch {
	case event.Action != s.Action || event.DataVersion == 0:
		return nil, "", model.Invalidf("event %d is not a typed event of action %q", event.Seq, s.Action)
	case event.DataVersion != s.Version:
		return nil, "", model.Invalidf("event %d is version %d of %q, and no Upgrade leads from it to version %d", event.Seq, event.DataVersion, s.Action, s.Version)
	case s.hasOwner() && len(event.Targets) > 0:
		subject = event.Targets[0].Subject
	}
	if !event.Erased && !event.KeyLost {
		return event.Data, subject, nil
	}
	redacted := map[string]bool{}
	for _, value := range event.Sealed {
		redacted[value.Path] = value.Redacted
	}
	done := 0
	s.root.each(gjson.ParseBytes(event.Data), "", true, func(field tagged) {
		if field.member != nil && !field.isString && redacted[field.path] {
			data = append(append(data, event.Data[done:field.value.Index]...), "null"...)
			done = field.value.Index + len(field.value.Raw)
		}
	})
	return append(data, event.Data[done:]...), subject, nil
}
