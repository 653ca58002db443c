package independent

import (
	"encoding/binary"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"
)

// object keeps keys apart that differ only in case, which a struct would not.
type object map[string]json.RawMessage

func (o object) text(key string) string {
	switch raw := o[key]; {
	case raw == nil || string(raw) == "null":
		return ""
	case raw[0] == '"':
		return decode[string](raw)
	default:
		return string(raw)
	}
}

func member[T any](o object, key string) (value T) {
	if o[key] == nil {
		return value
	}
	return decode[T](o[key])
}

func (r record) event() object { return decode[object](r.Event) }

func (r record) recordedAt() time.Time { return must(time.Parse(time.RFC3339, r.RecordedAt)) }

func (r record) time() time.Time {
	if at := member[time.Time](r.event(), "time"); !at.IsZero() {
		return at
	}
	return r.recordedAt()
}

func (r record) terms() map[uint64]bool {
	terms := map[uint64]bool{}
	add := func(letter, text string) {
		if text == "" {
			return
		}
		if strings.HasPrefix(text, "[sealed:") {
			text = ""
		}
		h := fnv.New64a()
		h.Write([]byte(letter + text))
		terms[(h.Sum64()^h.Sum64()>>40)&(1<<40-1)] = true
	}
	event := r.event()
	add("i", event.text("id"))
	add("o", event.text("outcome"))
	add("s", event.text("source"))
	add("S", event.text("stream"))
	notMentioned := map[string]bool{"log": true}
	addParty := func(letter string, party object) {
		if subject := party.text("subject"); subject != "" {
			notMentioned[subject] = true
			add(strings.ToUpper(letter), subject)
		} else {
			add(letter, party.text("id"))
		}
	}
	addParty("a", member[object](event, "actor"))
	for _, target := range member[[]object](event, "targets") {
		addParty("t", target)
	}
	for _, envelope := range r.Sealed {
		for _, owner := range envelope.Owners {
			if !notMentioned[owner] {
				add("M", owner)
			}
		}
	}
	return terms
}

func sized(content []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(content))), content...)
}

func list(numbers []int) []byte {
	var steps []byte
	previous := 0
	for _, number := range numbers {
		steps, previous = binary.AppendUvarint(steps, uint64(number-previous)), number
	}
	return sized(steps)
}

func buildIndex(records []record) (file []byte, earliest, latest int64) {
	terms, actions := map[uint64][]int{}, map[string][]int{}
	var times []int64
	for number, r := range records {
		for term := range r.terms() {
			terms[term] = append(terms[term], number)
		}
		action := r.event().text("action")
		actions[action], times = append(actions[action], number), append(times, r.time().UnixMicro())
	}
	earliest, latest = slices.Min(times), slices.Max(times)

	var parts [258][]byte
	for _, term := range slices.Sorted(maps.Keys(terms)) {
		parts[term>>32] = append(binary.BigEndian.AppendUint32(parts[term>>32], uint32(term)), list(terms[term])...)
	}
	parts[256] = int64s(earliest, latest)
	for _, action := range slices.Sorted(maps.Keys(actions)) {
		parts[257] = slices.Concat(parts[257], sized([]byte(action)), list(actions[action]))
	}
	file = []byte("lethe index v1\n")
	for _, part := range parts {
		file = append(file, sized(part)...)
	}
	return file, earliest, latest
}

func int64s(numbers ...int64) (joined []byte) {
	for _, number := range numbers {
		joined = binary.BigEndian.AppendUint64(joined, uint64(number))
	}
	return joined
}
