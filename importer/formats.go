package importer

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/lethe/lethe"
)

//go:embed formats/*.yaml
var ruleFiles embed.FS

// ruleNames are in the order in which their marks are tried.
var ruleNames = []string{
	"cloudevents", "cloudtrail", "kubernetes", "github", "okta", "google-cloud", "google-workspace",
	"m365", "entra", "retraced", "workos", "csv",
}

// These two need no rules, because their records are events already.
var (
	native   = &format{name: "native"}
	exported = &format{name: "lethe", marks: exportMarks, columns: exportMarks}

	exportMarks = [][]path{{{steps: []step{{name: "seq"}}}, {steps: []step{{name: "recorded_at"}}}, {steps: []step{{name: "action"}}}}}
)

// builtIn is loaded on first use, so that other commands do not pay for it.
var builtIn = sync.OnceValue(func() []*format {
	formats := []*format{native, exported}
	for _, name := range ruleNames {
		text, _ := ruleFiles.ReadFile("formats/" + name + ".yaml") // a missing file fails as empty rules
		f, err := parseFormat(text)
		if err != nil {
			panic(fmt.Sprintf("the built-in format %s: %v", name, err))
		}
		formats = append(formats, f)
	}
	return formats
})

// Formats lists the names that [Options.Format] accepts.
func Formats() []string { return slices.Clone(formatNames) }

var formatNames = append([]string{native.name, exported.name}, ruleNames...)

// settings say how to read records. They do not change during a run.
type settings struct {
	// formats are tried in order. forced, if set, takes the records that fit none.
	formats []*format
	forced  *format
	// encoding is nil for UTF-8, and zone is nil if it is not known.
	encoding  encoding.Encoding
	zone      *time.Location
	dateOrder DateOrder
}

func (o Options) settings() (*settings, error) {
	s := &settings{formats: builtIn(), zone: o.TimeZone, dateOrder: o.DateOrder}
	switch i := slices.Index(formatNames, o.Format); {
	case o.Rules != nil && o.Format != "":
		return nil, invalidError("give a format or rules, not both")
	case o.Rules != nil:
		// An export of these rules' events is read with them too.
		s.forced, s.formats = o.Rules.format, []*format{exported, o.Rules.format}
	case i >= 0:
		s.forced, s.formats = s.formats[i], s.formats[i:i+1]
	case o.Format != "":
		return nil, invalidError(fmt.Sprintf("unknown format %q: the formats are %s", o.Format, strings.Join(Formats(), ", ")))
	}
	if o.DateOrder != "" && o.DateOrder != DayFirst && o.DateOrder != MonthFirst {
		return nil, invalidError(fmt.Sprintf("unknown date order %q: it is %s or %s", o.DateOrder, DayFirst, MonthFirst))
	}
	if o.Encoding != "" {
		named, err := htmlindex.Get(o.Encoding)
		if err != nil {
			return nil, invalidError(fmt.Sprintf("unknown encoding %q: use a name such as windows-1252, shift_jis or utf-16le", o.Encoding))
		}
		// UTF-8's own decoder would replace bad bytes, which must be refused.
		if name, _ := htmlindex.Name(named); name != "utf-8" {
			s.encoding = named
		}
	}
	return s, nil
}

func (s *settings) recognise(r *record) *format {
	for _, f := range s.formats {
		if f == s.forced {
			break
		}
		within := f.scope(r)
		if hasMarks(f.marks, func(mark *path) bool { return mark.first(r.root()) >= 0 || within.base > 0 && mark.first(within) >= 0 }) {
			return f
		}
	}
	return s.forced
}

func hasMarks(sets [][]path, has func(*path) bool) bool {
	return slices.ContainsFunc(sets, func(set []path) bool {
		for i := range set {
			if !has(&set[i]) {
				return false
			}
		}
		return true
	})
}

// named returns the rules that sealed an exported event. If they are not known,
// nothing in its record is safe.
func (s *settings) named(name string) *format {
	for _, f := range slices.Concat(s.formats, builtIn()) {
		if f.name == name && f.action != nil {
			return f
		}
	}
	return &format{name: name, safe: lethe.NewFormat(name)}
}

// isList reports whether a field of this name may hold a file's records.
func (s *settings) isList(field []byte) bool {
	return slices.ContainsFunc(s.formats, func(f *format) bool { return slices.Contains(f.lists, string(field)) })
}

// isRecord reports whether an object has a field that tells a record from a
// wrapper. The object need not be complete or valid.
func (s *settings) isRecord(object []byte) bool {
	for name := range gjson.ParseBytes(object).Keys() {
		isMark := func(mark *path) bool { return len(mark.steps) == 1 && mark.steps[0].name == name.Str }
		if name.Str == "action" || name.Str == "actor" || slices.ContainsFunc(s.formats, func(f *format) bool { return hasMarks(f.marks, isMark) }) {
			return true
		}
	}
	return false
}

func (f *format) scope(r *record) scope {
	s := r.root()
	if n := firstOf(f.base, s); n >= 0 && r.kind(n) == '{' {
		s.base = n
	}
	return s
}

// firstOf returns the first value at one of the paths, or -1.
func firstOf(paths []path, s scope) int32 {
	for i := range paths {
		if n := paths[i].first(s); n >= 0 {
			return n
		}
	}
	return -1
}
