package draft

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

// maxSpacedBytes bounds an event before its white space is dropped.
const maxSpacedBytes = 16 * model.MaxEventBytes

var errTooLarge = model.EventError{Problem: "the event is over the limit of 1 MiB", TooLarge: true}

// Parse checks one event in Lethe's own JSON.
func Parse(text []byte) (*Draft, error) {
	var scratch [1024]byte
	compact, err := appendCompact(scratch[:0], "", text)
	if err != nil {
		return nil, err
	}
	return parseWith(string(compact), nil)
}

var parsers = sync.Pool{New: func() any { return &parser{} }}

// parseWith parses a caller's event, which is typed if it has a payload.
func parseWith(text string, payload *model.EncodedPayload) (*Draft, error) {
	p := parsers.Get().(*parser)
	p.payload = payload
	d, err := p.parse(text)
	*p = parser{}
	parsers.Put(p)
	return d, err
}

// Reason says under whom the reason of one of Lethe's own events is sealed.
type Reason int

// A reason is always sealed under the addresses in it too.
const (
	ReasonOfLog Reason = iota
	// ReasonOfAll is the log and everyone whom the event names by an id.
	ReasonOfAll
	ReasonDiscarded
)

// Own drafts one of Lethe's own events. Its parties may be subject ids alone, and of its
// data only the "reason" is sealed.
func Own(text []byte, reason Reason) (*Draft, error) {
	compact, err := appendCompact(nil, "", text)
	if err != nil {
		return nil, err
	}
	p := parser{reasonOwner: [...][]int{ReasonOfLog: {Log}, ReasonOfAll: {Everyone, Log}, ReasonDiscarded: {Nobody}}[reason]}
	return p.parse(string(compact))
}

func refuse(field, format string, args ...any) error {
	return &model.EventError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// appendCompact validates JSON, drops its white space and writes each string
// with the fewest escapes. Numbers and the order of keys stay as they are.
func appendCompact(dst []byte, field string, text []byte) ([]byte, error) {
	if len(text) > maxSpacedBytes {
		return dst, new(errTooLarge)
	}
	dst, err := jsontext.AppendFormat(dst, text)
	if err == nil {
		return dst, nil
	}
	// The library's own message quotes keys and characters, which may be personal.
	var offset int64
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset + 1
	}
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return dst, refuse(field, "an object has the same key twice, at byte %d", offset)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return dst, refuse(field, "the JSON ends too early")
	case !utf8.Valid(text):
		return dst, refuse(field, "the text is not valid UTF-8, at byte %d", offset)
	case strings.Contains(err.Error(), "exceeded max depth"):
		return dst, new(errTooDeep)
	}
	return dst, refuse(field, "the text is not valid JSON, at byte %d", offset)
}

// parser makes one draft.
type parser struct {
	classifier
	source string
	// format and owned are set for an imported event, payload for a typed one, and
	// reasonOwner for one of Lethe's own.
	payload     *model.EncodedPayload
	format      *Format
	owned       []OwnedValue
	reasonOwner []int
	// isActivity lets an event that is sealed as a caller's have Lethe's own prefix.
	isActivity bool
	// spare has room for what a usual event needs while it is parsed.
	spare struct {
		parties [4]party
		needles [3][2]needle
	}
}

func (p *parser) isOwn() bool { return p.reasonOwner != nil }

// fields are an event's top-level values.
type fields struct {
	id, source, stream, action, time, actor, targets, context, outcome, data gjson.Result
	// idStart is the offset of the id's key.
	idStart int
}

// parse takes compact, valid JSON.
func (p *parser) parse(text string) (*Draft, error) {
	if len(text) > model.MaxEventBytes {
		return nil, new(errTooLarge)
	}
	var f fields
	if err := p.split(text, &f); err != nil {
		return nil, err
	}
	if err := p.checkNames(&f); err != nil {
		return nil, err
	}
	id, err := identifier("id", f.id)
	if err != nil {
		return nil, err
	}
	if id == "" && f.id.Exists() {
		// An empty id is no id, and makes way for the one that the event is given.
		before, after := text[:f.idStart], text[f.id.Index+len(f.id.Raw):]
		if after == "}" {
			return p.parse(strings.TrimSuffix(before, ",") + after)
		}
		return p.parse(before + after[1:])
	}
	at, respelled, err := parseTime(f.time)
	if err != nil {
		return nil, err
	}
	if respelled {
		return p.parse(text[:f.time.Index] + strconv.Quote(at.Format(time.RFC3339Nano)) + text[f.time.Index+len(f.time.Raw):])
	}
	p.draft = &Draft{Text: text, Time: at, ID: id}
	if f.data.Index+len(f.data.Raw) == len(text)-1 && !p.isOwn() {
		p.draft.DataAt = f.data.Index - len(`"data":`)
	}
	p.ids, p.names, p.addresses = p.spare.needles[0][:0], p.spare.needles[1][:0], p.spare.needles[2][:0]
	if err := p.classify(&f); err != nil {
		return nil, err
	}
	return p.draft, nil
}

func (p *parser) split(text string, f *fields) (err error) {
	if text[0] != '{' {
		return refuse("", "an event must be a JSON object")
	}
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			f.id, f.idStart = value, key.Index
		case "source":
			f.source = value
		case "stream":
			f.stream = value
		case "action":
			f.action = value
		case "time":
			f.time = value
		case "actor":
			f.actor = value
		case "targets":
			f.targets = value
		case "context":
			f.context = value
		case "outcome":
			f.outcome = value
		case "data":
			f.data = value
		default:
			if (key.Str != "format" || p.format == nil) && (key.Str != "data_version" || p.payload == nil) {
				err = refuse("", "unknown field %s: an event has id, source, stream, action, time, actor, targets, context, outcome and data", quoteField(key.Str))
			}
		}
		return err == nil
	})
	return err
}

// quoteField names a caller's key in a message, unless it could be personal.
func quoteField(name string) string {
	folded := mention.Readable(name)
	if len(name) > 64 || strings.Contains(folded, "@") || mention.HasIP(folded) {
		return "(its name is not shown, because it may be personal)"
	}
	return strconv.Quote(name)
}

var sixtyMinutes = regexp.MustCompile(`[+-]\d\d:?60`)

// checkOffset refuses the 24 hours and the 60 minutes that Go reads, and RFC 3339 does not have.
func checkOffset(text string, at time.Time) error {
	_, seconds := at.Zone()
	if max(seconds, -seconds) >= 24*60*60 || seconds != 0 && sixtyMinutes.MatchString(text[16:]) {
		return refuse("time", "has an offset that no time zone has")
	}
	return nil
}
