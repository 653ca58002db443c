package export

import (
	"cmp"
	_ "embed" // for the page's template
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
)

//go:embed person_page.html
var pageText string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"when": when, "words": words}).Parse(pageText))
})

// detail is one labelled value. Gap, in place of Text, says why there is none.
type detail struct{ Label, Text, Gap string }

type pageEvent struct {
	Title, Role string
	When        time.Time
	Seq         int64
	Details     []detail
}

type pageRow struct {
	Table   string
	Details []detail
}

func writePage(w io.Writer, person model.PersonExport) (counts PersonCounts, err error) {
	if err := page().ExecuteTemplate(w, "opening", person); err != nil {
		return counts, err
	}
	isTheirs := func(id string) bool {
		return slices.ContainsFunc(person.Subjects, func(subject model.Subject) bool { return subject.ID == id })
	}
	counts.Rows, err = each(person.Rows, func(_ int64, row model.ProjectedRow) error {
		return page().ExecuteTemplate(w, "row", describeRow(row, isTheirs))
	})
	if err == nil {
		err = page().ExecuteTemplate(w, "middle", counts)
	}
	if err != nil {
		return counts, err
	}
	counts.Events, err = each(person.Events, func(_ int64, event model.StoredEvent) error {
		return page().ExecuteTemplate(w, "event", describe(&event, isTheirs))
	})
	if err != nil {
		return counts, err
	}
	return counts, page().ExecuteTemplate(w, "closing", counts)
}

func describeRow(row model.ProjectedRow, isTheirs func(subject string) bool) pageRow {
	table, isOwn := strings.CutPrefix(row.Table, "lethe_")
	shown := pageRow{Table: table}
	for i, column := range row.Columns {
		switch value := gjson.ParseBytes(row.Values[i]); {
		case isTheirs(value.Str) || value.Raw == `""`:
		case isOwn && strings.HasSuffix(column, "_at"): // in microseconds, with 0 for none
			if value.Int() != 0 {
				shown.Details = append(shown.Details, detail{Label: words(column), Text: when(time.UnixMicro(value.Int()))})
			}
		default:
			shown.Details = appendDetails(shown.Details, words(column), value)
		}
	}
	return shown
}

func when(at time.Time) string { return at.UTC().Format("2 January 2006, 15:04:05 UTC") }

var ownTitles = map[string]string{
	model.ActionHoldPlaced:       "Data was placed under a legal hold",
	model.ActionErasureRequested: "An erasure was requested",
	model.ActionErased:           "Personal data was erased",
	model.ActionKeysExpired:      "Personal data reached the end of its retention period",
}

// labels are those of an event's fields. The fields with none are in its heading, or say
// nothing about anyone.
var labels = map[string]string{
	"seq": "", "time": "", "action": "", "data_version": "", "stream_version": "",
	"source": "System", "id": "Reference", "recorded_at": "Recorded", "context": "Connection", "data": "Details", "stream": "Part of",
}

func describe(event *model.StoredEvent, isTheirs func(subject string) bool) pageEvent {
	shown := pageEvent{Title: cmp.Or(ownTitles[event.Action], words(event.Action)), When: event.When(), Seq: event.Seq, Role: "You are mentioned"}
	if event.Actor != nil && isTheirs(event.Actor.Subject) {
		shown.Role = "Done by you"
	} else if slices.ContainsFunc(event.Targets, func(target model.Party) bool { return isTheirs(target.Subject) }) {
		shown.Role = "Concerns you"
	}
	for key, value := range gjson.ParseBytes(event.JSON).ForEach {
		switch label, listed := labels[key.Str]; {
		case key.Str == "actor":
			shown.Details = appendParty(shown.Details, "Done by", value, isTheirs)
		case key.Str == "targets":
			for _, target := range value.Array() {
				shown.Details = appendParty(shown.Details, "Concerns", target, isTheirs)
			}
		case key.Str == "recorded_at":
			if !event.Time.IsZero() {
				shown.Details = append(shown.Details, detail{Label: label, Text: event.RecordedAt.UTC().Format("2 January 2006")})
			}
		case label != "" || !listed:
			shown.Details = appendDetails(shown.Details, cmp.Or(label, words(key.Str)), value)
		}
	}
	return shown
}

func appendParty(details []detail, label string, party gjson.Result, isTheirs func(string) bool) []detail {
	subject := party.Get("subject").Str
	if subject != "" && !isTheirs(subject) {
		return append(details, detail{Label: label, Gap: "another person"})
	}
	prefix := label + pathSeparator
	if subject != "" {
		details, prefix = append(details, detail{Label: label, Text: "You"}), "Your "
	}
	for key, value := range party.ForEach {
		if subject == "" || key.Str != "subject" && key.Str != "type" {
			details = appendDetails(details, prefix+key.Str, value)
		}
	}
	return details
}

const (
	pathSeparator = " › "
	// maxLabel keeps a long key from being repeated for each of many values below it.
	maxLabel = 200
)

var gaps = map[string]string{model.Sealed: "left out", model.Redacted: "erased or expired"}

// appendDetails adds a detail for each value within some JSON.
func appendDetails(details []detail, label string, value gjson.Result) []detail {
	switch {
	case value.Type == gjson.Null:
	case gaps[value.Str] != "":
		details = append(details, detail{Label: label, Gap: gaps[value.Str]})
	case value.Type == gjson.String:
		details = append(details, detail{Label: label, Text: value.Str})
	case value.Type != gjson.JSON || len(label) > maxLabel:
		details = append(details, detail{Label: label, Text: value.Raw})
	default:
		for key, item := range value.ForEach {
			if value.IsArray() {
				key.Str = strconv.Itoa(int(key.Num) + 1)
			}
			details = appendDetails(details, label+pathSeparator+key.Str, item)
		}
	}
	return details
}

var separators = strings.NewReplacer(".", " ", "_", " ")

// words turns a name such as member.role_changed into "Member role changed".
func words(name string) string {
	name = separators.Replace(name)
	_, size := utf8.DecodeRuneInString(name)
	return strings.ToUpper(name[:size]) + name[size:]
}
