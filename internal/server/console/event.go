package console

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/lethe/lethe/internal/server/api"
)

type eventPage struct {
	Event    json.RawMessage `json:"event"`
	Archived bool            `json:"archived"`
	Fields   []field         `json:"fields"`
	More     bool            `json:"more_fields"`

	Row    row `json:"-"`
	Erased bool
}

type field struct{ api.Field }

var (
	// filterable are the paths that are a term's field as they stand.
	filterable = regexp.MustCompile(`^(action|outcome|id|source|stream|(data|context)(\.[\w-]+)+)$`)
	partyPath  = regexp.MustCompile(`^(actor|target)(?:s\.\d+)?\.(?:id|subject)$`)
)

// Term is the field of the term that finds the value, if there is one. A sealed value has
// none, because the link would put it in the browser's history.
func (f field) Term() string {
	switch party := partyPath.FindStringSubmatch(f.Path); {
	case f.Sealed:
	case party != nil:
		return party[1]
	case filterable.MatchString(f.Path):
		return f.Path
	}
	return ""
}

// IsSubject reports a person's subject id.
func (f field) IsSubject() bool {
	return partyPath.MatchString(f.Path) && strings.HasSuffix(f.Path, ".subject")
}

// maxIndented bounds the JSON that is indented, which deep nesting makes many times longer.
const maxIndented = 64 << 10

// JSON is the event, for reading.
func (p eventPage) JSON() string {
	var text bytes.Buffer
	if len(p.Event) > maxIndented || json.Indent(&text, p.Event, "", "  ") != nil {
		return string(p.Event)
	}
	return text.String()
}

func showEvent(v *visit) error {
	page, err := v.ask[eventPage](withParameters("GET /events/"+v.segment("seq"), "q", v.fixed()), nil)
	if err == nil {
		err = v.recordView("event", 1)
	}
	if err != nil {
		return err
	}
	page.Row = rowOf(page.Event)
	for _, field := range page.Fields {
		page.Erased = page.Erased || field.Erased
	}
	if v.IsPart() {
		return v.render("event-detail", page)
	}
	return v.render("event", page)
}
