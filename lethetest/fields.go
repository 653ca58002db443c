package lethetest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/typed"
)

// leaf is a part of a value that has no parts. Leaves are found from the Go value
// and its tags alone, so that they check the engine and do not repeat it.
type leaf struct {
	path  string
	value reflect.Value
	// tagged is the path of the tagged field that holds the leaf, if one does, and
	// owner is the id of that field's owner.
	tagged, owner string
}

func isTagged(field reflect.StructField) bool {
	tag := field.Tag.Get("pii")
	return tag != "" && tag != "false"
}

func isStored(field reflect.StructField) bool {
	return field.Tag.Get("json") != "-" && (field.IsExported() || isEmbedded(field))
}

func isEmbedded(field reflect.StructField) bool {
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return field.Anonymous && name == "" && t.Kind() == reflect.Struct
}

func leavesOf(schema *typed.Schema, value reflect.Value, stream string) (leaves []leaf) {
	owner := idIn(value, schema.OwnerField)
	if schema.OwnedByStream {
		owner = stream[strings.LastIndexByte(stream, '/')+1:]
	}
	leaf{path: schema.Type.Name(), value: value, owner: owner}.split(value, &leaves)
	return leaves
}

// split adds the leaves under l. object is the struct whose fields can name owners.
func (l leaf) split(object reflect.Value, leaves *[]leaf) {
	below := func(step string, value reflect.Value) leaf { return leaf{l.path + step, value, l.tagged, l.owner} }
	before := len(*leaves)
	switch v := l.value; {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		below("", v.Elem()).split(object, leaves)
	case typed.WritesItself(v.Type()):
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			part := below("."+field.Name, value)
			if l.tagged == "" && isTagged(field) {
				if part.tagged = part.path; field.Tag.Get("owner") != "" {
					part.owner = idIn(object, field.Tag.Get("owner"))
				}
			}
			if isEmbedded(field) && isStored(field) {
				part.split(object, leaves)
			} else if isStored(field) {
				part.split(value, leaves)
			}
		}
	case v.Kind() == reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			below(fmt.Sprintf("[%v]", key), v.MapIndex(key)).split(v.MapIndex(key), leaves)
		}
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			below(fmt.Sprintf("[%d]", i), v.Index(i)).split(v.Index(i), leaves)
		}
	}
	if len(*leaves) == before && l.value.CanInterface() {
		*leaves = append(*leaves, l)
	}
}

func idIn(object reflect.Value, name string) string {
	for object.Kind() == reflect.Pointer {
		object = object.Elem()
	}
	field, found := object.Type().FieldByName(name)
	if !found {
		return ""
	}
	value, err := object.FieldByIndexErr(field.Index)
	if err != nil {
		return ""
	}
	return asJSON(value).String()
}

func asJSON(value reflect.Value) gjson.Result {
	pointer := reflect.New(value.Type())
	pointer.Elem().Set(value)
	text, _ := json.Marshal(pointer.Interface()) // the append has written it already
	return gjson.ParseBytes(text)
}

func (l leaf) isEmpty() bool {
	kind := l.value.Kind()
	return l.value.IsZero() || (kind == reflect.Slice || kind == reflect.Map) && l.value.Len() == 0
}

func (l leaf) isRedacted() bool {
	if raw, ok := reflect.TypeAssert[json.RawMessage](l.value); ok && string(raw) == "null" {
		return true
	}
	return l.isEmpty() || l.value.Kind() == reflect.String && l.value.String() == lethe.Redacted
}

func (l leaf) equals(other leaf) bool {
	if !other.value.IsValid() {
		return l.isEmpty()
	}
	if moment, ok := reflect.TypeAssert[time.Time](l.value); ok && other.value.Type() == l.value.Type() {
		return moment.Equal(other.value.Interface().(time.Time))
	}
	return l.isEmpty() && other.isEmpty() || reflect.DeepEqual(l.value.Interface(), other.value.Interface())
}
