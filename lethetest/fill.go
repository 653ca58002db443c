package lethetest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/typed"
)

// filler makes values of registered types, in which no two fields are alike.
type filler struct {
	samples map[sampleKey]reflect.Value
	count   int64
	// open counts the values of each type that are being filled, to bound recursion.
	open map[reflect.Type]int
}

func newFiller(c config) *filler { return &filler{samples: c.samples, open: map[reflect.Type]int{}} }

// number has seven digits, which a float32 holds exactly.
func (f *filler) number() int64 {
	f.count++
	return 7_300_000 + f.count
}

func (f *filler) text() string { return fmt.Sprintf("Planted%dQz", f.number()) }

func (f *filler) address() string { return strings.ToLower(f.text()) + "@example.org" }

// event returns a value of a type, and its event. The same owner gives the same
// stream and owner's id for every type, so that one event finds the rows of another.
func (f *filler) event(schema *typed.Schema, owner int64) (reflect.Value, lethe.Event) {
	id := strconv.FormatInt(owner, 10)
	value, isSample := f.samples[sampleKey{schema.Action, schema.Type}]
	if !isSample {
		value = reflect.New(schema.Type).Elem()
		f.fill(value, "")
		if field, found := schema.Type.FieldByName(schema.OwnerField); found && !isTagged(field) {
			// An id that does not fit keeps the value that it was filled with.
			if target, err := value.FieldByIndexErr(field.Index); err == nil && !unmarshal(target, id) {
				unmarshal(target, strconv.Quote(id))
			}
		}
	}
	return value, lethe.Event{Action: schema.Action, Stream: "lethetest/" + id, Payload: schema.Payload(value.Addr().Interface())}
}

// unmarshal sets a value from JSON, if the type takes that and writes it back the same.
func unmarshal(target reflect.Value, text string) bool {
	candidate := reflect.New(target.Type())
	if json.Unmarshal([]byte(text), candidate.Interface()) != nil {
		return false
	}
	written, err := json.Marshal(candidate.Interface())
	if err == nil && string(written) == text {
		target.Set(candidate.Elem())
	}
	return err == nil && string(written) == text
}

// fillOpaque tries the usual forms on a type that has a format of its own.
func (f *filler) fillOpaque(v reflect.Value) bool {
	n := f.number()
	day := time.Date(1980, time.January, 1, 1, 2, 3, 0, time.UTC).AddDate(0, 0, int(f.count))
	for _, text := range []string{
		f.text(), f.address(), day.Format(time.RFC3339), day.Format(time.DateOnly), fmt.Sprint(n),
		fmt.Sprintf("00000000-0000-4000-8000-%012d", n), fmt.Sprintf("%026d", n), fmt.Sprintf("2001:db8::%x:%x", n>>16, n&0xffff),
	} {
		if unmarshal(v, strconv.Quote(text)) {
			return true
		}
	}
	if v.CanInt() || v.CanUint() { // most likely an enumeration
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
		return true
	}
	return unmarshal(v, fmt.Sprint(n))
}

func (f *filler) fill(v reflect.Value, tag string) {
	t := v.Type()
	if t.Kind() != reflect.Pointer && v.CanSet() && typed.WritesItself(t) && f.fillOpaque(v) {
		return
	}
	f.open[t]++
	defer func() { f.open[t]-- }()
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if isStored(field) {
				f.fill(value, field.Tag.Get("pii"))
			}
		}
	case !v.CanSet() || f.open[t] > 1:
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		f.fill(v.Elem(), tag)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		v.SetBytes([]byte(f.text()))
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(t, 2, 2))
		}
		for i := range v.Len() {
			f.fill(v.Index(i), tag)
		}
	case kind == reflect.Map:
		key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		f.fill(key, "")
		f.fill(item, tag)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, item)
	default:
		f.fillScalar(v, tag)
	}
}

func (f *filler) fillScalar(v reflect.Value, tag string) {
	n := f.number()
	small := 1 + n%100
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.Number]():
		v.SetString(fmt.Sprint(n))
	case kind == reflect.String && tag == "email":
		v.SetString(f.address())
	case kind == reflect.String:
		v.SetString(f.text())
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(reflect.ValueOf(f.text()))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt() && v.OverflowInt(n), v.CanUint() && v.OverflowUint(uint64(n)):
		v.Set(reflect.ValueOf(small).Convert(v.Type()))
	case v.CanInt() || v.CanUint() || v.CanFloat():
		v.Set(reflect.ValueOf(n).Convert(v.Type()))
	}
}
