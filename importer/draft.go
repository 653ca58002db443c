package importer

import (
	"fmt"
	"time"

	"github.com/lethe/lethe"
)

// draft makes an event of one record by the format's rules. No error quotes the
// record.
func (f *format) draft(r *record, text []byte) (lethe.Draft, error) {
	if err := f.parse(r, text); err != nil {
		return lethe.Draft{}, err
	}
	s := r.root()
	event := lethe.Event{
		ID:      f.id.text(s),
		Source:  f.source.text(s),
		Action:  f.action.text(s),
		Outcome: f.outcome.text(s),
	}
	if event.Action == "" {
		return lethe.Draft{}, fmt.Errorf("%s: missing, and a %s record needs it", f.action.missing(s), f.name)
	}
	var err error
	if event.Time, err = f.readTime(s); err != nil {
		return lethe.Draft{}, err
	}
	cast := cast{format: f}
	if err := cast.fill(s); err != nil {
		return lethe.Draft{}, err
	}
	event.Actor, event.Targets = cast.actor(), cast.parties[1:]
	event.Data = r.without(f.credentialsOf(s))
	return f.variant(s).Draft(event, cast.owned(r)...)
}

func (f *format) parse(r *record, text []byte) error {
	if err := r.parse(text); err != nil {
		return err
	}
	if inner := f.embedded.text(r.root()); inner != "" {
		if err := r.parse([]byte(inner)); err != nil {
			return fmt.Errorf("%s: %w", f.embedded.steps[0], err)
		}
	}
	return nil
}

// timeLayouts are RFC 3339 and what other tools make of it. All have a zone.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700"}

func (f *format) readTime(s scope) (time.Time, error) {
	for _, o := range f.time {
		text := o.template.text(s)
		if text == "" {
			continue
		}
		for _, layout := range timeLayouts {
			if parsed, err := time.Parse(layout, text); err == nil {
				return parsed, nil
			}
		}
		return time.Time{}, fmt.Errorf("%s: not a time such as 2026-03-01T09:30:00Z", o.template[0].field)
	}
	return time.Time{}, fmt.Errorf("%s: missing, and a %s record needs it", f.time[0].template[0].field, f.name)
}

func (f *format) credentialsOf(s scope) []string {
	var names []string
	for _, rule := range f.credentials {
		switch {
		case !rule.when.pass(s):
		case names == nil:
			names = rule.names[:len(rule.names):len(rule.names)]
		default:
			names = append(names, rule.names...)
		}
	}
	return names
}

// variant returns what is safe in this record.
func (f *format) variant(s scope) lethe.Format {
	var holding uint64
	for i, rule := range f.safe {
		if rule.when.pass(s) {
			holding |= 1 << i
		}
	}
	cached, _ := f.variants.Load(holding)
	if variant, ok := cached.(lethe.Format); ok {
		return variant
	}
	var safe []string
	for i, rule := range f.safe {
		if holding&(1<<i) != 0 {
			safe = append(safe, rule.names...)
		}
	}
	variant := lethe.NewFormat(f.name, safe...)
	f.variants.Store(holding, variant)
	return variant
}
