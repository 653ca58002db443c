package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
)

// A placeholder is the JSON string "[sealed:E.V]": value V of envelope E.
const (
	placeholderStart = `"` + draft.Marker
	placeholderEnd   = `]"`
)

// KeyState is an owner's key, or the reason that there is none.
type KeyState struct {
	Key *seal.Key
	// Erased is set when the ledger lists the owner, and Err when the key is
	// present and does not unwrap. With none of the three, the key is lost.
	Erased bool
	Err    error
	// GivenUp is set beside Erased when the key was lost, and the loss acknowledged.
	GivenUp bool
	// Withheld is set beside Key when the reader may not use it.
	Withheld bool
}

// Keys gives the state of each owner's key.
type Keys map[string]KeyState

// Opened is a record whose envelopes were opened as far as the keys allow.
type Opened struct {
	*Record
	// Erased and KeyLost say why some values are not readable.
	Erased, KeyLost bool
	// PersonErased is set beside Erased, unless only a day has expired.
	PersonErased bool
	// withheld marks the envelopes that could have been opened, and were not.
	withheld map[uint64]bool
	// Missing is an owner whose key is lost, and whose loss is not acknowledged.
	Missing string
	// values are nil for an envelope that is not readable.
	values [][]string
	// callerRedacted holds the caller's keys that look like redacted ones.
	callerRedacted map[string]bool
}

var redactedKeyPattern = regexp.MustCompile(`("\[(?:redacted|sealed)\](?: \d+)?"):`)

// Open opens the envelopes. A key or envelope that is present and does not open
// is an error, never a redacted value.
func (r *Record) Open(keys Keys) (*Opened, error) {
	opened := &Opened{Record: r, values: make([][]string, len(r.Envelopes))}
	if len(r.Envelopes) == 0 {
		return opened, nil
	}
	salt, err := r.decodeSalt()
	if err != nil {
		return nil, err
	}
	binding := sha256.Sum256([]byte(r.Event))
	envelope := seal.Envelope{LogID: r.LogID, Salt: salt, Binding: binding[:]}
	for i, stored := range r.Envelopes {
		envelope.Owners = envelope.Owners[:0]
		erased, lost, withheld := len(stored.Owners) == 0, false, false
		opened.PersonErased = opened.PersonErased || erased
		for _, id := range stored.Owners {
			state := keys[id]
			if state.Err != nil {
				return nil, state.Err
			}
			if state.Key == nil && !state.Erased {
				opened.Missing = id
			}
			isErased := state.Erased && !state.GivenUp
			erased, lost = erased || isErased, lost || !isErased && state.Key == nil
			opened.PersonErased = opened.PersonErased || isErased && !IsDated(id)
			withheld = withheld || state.Withheld
			envelope.Owners = append(envelope.Owners, seal.Owner{ID: id, Key: state.Key})
		}
		if erased || lost {
			opened.Erased, opened.KeyLost = opened.Erased || erased, opened.KeyLost || lost
			continue
		}
		if withheld {
			if opened.withheld == nil {
				opened.withheld = map[uint64]bool{}
			}
			opened.withheld[uint64(i)] = true
			continue
		}
		box, err := base64.StdEncoding.DecodeString(stored.box)
		if err != nil {
			return nil, seal.ErrOpen
		}
		plaintext, err := envelope.Open(box)
		if err != nil {
			return nil, err
		}
		opened.values[i] = splitValues(plaintext)
	}
	return opened, nil
}

func splitValues(plaintext []byte) []string {
	return strings.Split(strings.TrimSuffix(string(plaintext), "\n"), "\n")
}

const afterStamp = `",`

// appendStamp appends the start of an event's JSON.
func appendStamp(dst []byte, seq, streamVersion int64, recordedAt time.Time) []byte {
	dst = append(appendNumbers(append(dst, `{"seq":`...), seq, streamVersion), beforeRecordedAt...)
	return append(recordedAt.UTC().AppendFormat(dst, time.RFC3339Nano), afterStamp...)
}

// Restamp completes an event that was decoded from [Sealer.Opened].
func Restamp(event *model.StoredEvent, seq, streamVersion int64, recordedAt time.Time) {
	event.Seq, event.StreamVersion, event.RecordedAt = seq, streamVersion, recordedAt
	_, rest, _ := bytes.Cut(event.JSON, []byte(afterStamp))
	event.JSON = slices.Replace(event.JSON, 0, len(event.JSON)-len(rest), appendStamp(make([]byte, 0, 128), seq, streamVersion, recordedAt)...)
}

// JSON returns the event as callers read it.
func (o *Opened) JSON() ([]byte, error) {
	text := appendStamp(make([]byte, 0, len(o.Line)), o.Seq, o.StreamVersion, o.RecordedAt)
	if o.KeyLost {
		text = append(text, `"key_lost":true,`...)
	}
	redactedKeys := 0
	return o.splice(text, o.Event[1:], true, func(mark string, isKey bool) string {
		if !isKey {
			return `"` + mark + `"`
		}
		// The keys of an object must differ, also from any that the caller wrote.
		for {
			key := `"` + mark + `"`
			if redactedKeys++; redactedKeys > 1 {
				key = `"` + mark + " " + strconv.Itoa(redactedKeys) + `"`
			}
			if !o.hasRedactedKey(key) {
				return key
			}
		}
	})
}

// hasRedactedKey reports whether the caller's own text has this key.
func (o *Opened) hasRedactedKey(key string) bool {
	if o.callerRedacted == nil {
		o.callerRedacted = map[string]bool{}
		for _, text := range append([][]string{{o.Event}}, o.values...) {
			for _, value := range text {
				for _, match := range redactedKeyPattern.FindAllStringSubmatch(value, -1) {
					o.callerRedacted[match[1]] = true
				}
			}
		}
	}
	return o.callerRedacted[key]
}

// cutPlaceholder reads the placeholder whose marker starts text.
func (o *Opened) cutPlaceholder(text string) (envelope, number uint64, rest string, ok bool) {
	address, rest, _ := strings.Cut(text[len(draft.Marker):], placeholderEnd)
	envelopeText, valueText, _ := strings.Cut(address, ".")
	envelope, envelopeErr := strconv.ParseUint(envelopeText, 10, 31)
	number, valueErr := strconv.ParseUint(valueText, 10, 31)
	return envelope, number, rest, envelopeErr == nil && valueErr == nil && int(envelope) < len(o.values)
}

// splice appends text with each placeholder replaced by its value, or by what
// gap returns if that is not readable.
func (o *Opened) splice(dst []byte, text string, outermost bool, gap func(mark string, isKey bool) string) ([]byte, error) {
	for {
		// The marker's bracket is rarer than the quote before it.
		at := strings.Index(text, draft.Marker)
		if at < 0 {
			return append(dst, text...), nil
		}
		envelope, number, rest, ok := o.cutPlaceholder(text[at:])
		if at == 0 || !ok {
			return nil, ErrMalformed
		}
		dst, text = append(dst, text[:at-1]...), rest
		values := o.values[envelope]
		switch {
		case o.withheld[envelope]:
			dst = append(dst, gap(model.Sealed, strings.HasPrefix(rest, ":"))...)
		case values == nil:
			dst = append(dst, gap(model.Redacted, strings.HasPrefix(rest, ":"))...)
		case int(number) >= len(values):
			return nil, ErrMalformed
		case outermost && !strings.HasPrefix(values[number], `"`):
			var err error
			if dst, err = o.splice(dst, values[number], false, gap); err != nil {
				return nil, err
			}
		default:
			dst = append(dst, values[number]...)
		}
	}
}
