package importer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

// native needs no rules beyond its marks: its records are events already.
var native = &format{name: "native", marks: []string{"action", "actor", "targets"}}

var formats = []*format{native, cloudTrail, kubernetes}

// Formats lists the names that [Options.Format] accepts.
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}

// formatNamed returns nil for the empty name.
func formatNamed(name string) (*format, error) {
	if name == "" {
		return nil, nil
	}
	if i := slices.Index(Formats(), name); i >= 0 {
		return formats[i], nil
	}
	return nil, fmt.Errorf("%w: unknown format %q; the formats are %s", lethe.ErrInvalid, name, strings.Join(Formats(), ", "))
}

func isWrapper(field []byte) bool {
	return slices.ContainsFunc(formats, func(f *format) bool { return slices.Contains(f.wrappers, string(field)) })
}

// recognise returns the format that the first telling field of an object
// belongs to, or nil. The object need not be complete or valid.
func recognise(object []byte) *format {
	// A mark is nearly always among the first fields, so spare a copy of the rest.
	const head = 192
	if len(object) > head {
		if f := recognise(object[:head]); f != nil {
			return f
		}
	}
	for name := range gjson.ParseBytes(object).Keys() {
		for _, f := range formats {
			if slices.Contains(f.marks, name.Str) {
				return f
			}
		}
	}
	return nil
}

// drafter turns records into events. It is not safe for concurrent use.
type drafter struct {
	forced *format
	record record
}

// draft sets e's draft and format, or its cause, or its reason to skip.
func (d *drafter) draft(text []byte, e *entry) {
	f := d.forced
	if f == nil {
		f = recognise(text)
	}
	var err error
	if f == nil || f == native {
		e.draft, err = lethe.ParseEvent(text)
	} else {
		e.draft, err = f.draft(&d.record, text)
	}
	switch {
	case err == nil && f == nil:
		e.format = native.name
	case err == nil:
		e.format = f.name
	case !utf8.Valid(text):
		e.cause = "not valid UTF-8; convert the file, for example with iconv"
	case !gjson.ValidBytes(text):
		e.cause = err.Error()
	default:
		if e.skip = d.holdsNoEvents(text); e.skip != "" {
			return
		}
		e.cause = err.Error()
		if f == nil {
			e.cause = "not in a known format; as a native event: " + e.cause
		}
	}
}

// holdsNoEvents names a document that a service keeps among its records.
func (d *drafter) holdsNoEvents(text []byte) string {
	if d.record.parse(text) != nil {
		return ""
	}
	for _, f := range formats {
		if reason := f.noEvents.text(d.record.root()); reason != "" {
			return reason
		}
	}
	return ""
}
