package record

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/seal"
)

// Sealed is a record without its [Stamp]. Only one copy of it may be given one.
type Sealed struct {
	// body is the record from its event on.
	body string
	// room is the bytes just before body, until Line has used them.
	room  []byte
	Facts Facts
}

// Sealer seals the events of one log. It reuses its buffers, and is not safe for
// concurrent use.
type Sealer struct {
	LogID string
	// LogKey seals the values that are nobody's.
	LogKey *seal.Key
	// Day also owns those of the next draft's values that Dated marks, if it marks any.
	Day   seal.Owner
	Dated []bool
	// NewSalt is [seal.NewSalt], except when test vectors are made.
	NewSalt func() seal.Salt

	draft    *draft.Draft
	subjects []seal.Owner
	// nextValue is the first of the draft's values that is not placed yet.
	nextValue int
	groups    []group
	// byOwners finds a group by its owners' ids, and everyone the group of
	// [draft.Everyone], which is -1 until it is needed.
	byOwners  map[string]int
	everyone  int
	body, box []byte
	// eventLength is how much of body is the event, and factsLength how much of that
	// its facts are read from.
	eventLength, factsLength int
}

// group becomes one envelope.
type group struct {
	owners []seal.Owner
	// values is one JSON value a line.
	values []byte
	count  int
}

// Seal seals a draft. subjects has an owner for each of the draft's people; the
// zero Owner is someone already erased, whose values are discarded.
func (s *Sealer) Seal(d *draft.Draft, subjects []seal.Owner) (Sealed, error) {
	if s.byOwners == nil {
		s.byOwners = map[string]int{}
	}
	clear(s.byOwners)
	s.draft, s.subjects, s.nextValue, s.groups, s.everyone = d, subjects, 0, s.groups[:0], -1

	body := s.appendEvent(s.body[:0])
	s.eventLength = len(body)
	binding := sha256.Sum256(body)
	newSalt := s.NewSalt
	if newSalt == nil {
		newSalt = seal.NewSalt
	}
	envelope := seal.Envelope{LogID: s.LogID, Salt: newSalt(), Binding: binding[:]}
	body = base64.StdEncoding.AppendEncode(append(body, beforeSalt...), envelope.Salt[:])
	mark, err := s.mark()
	if err != nil {
		return Sealed{}, err
	}
	if mark != "" {
		body = append(append(body, beforeMark...), mark...)
	}
	body = append(body, beforeEnvelopes...)
	var owners []string
	for i, group := range s.groups {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, beforeOwners...)
		for j, owner := range group.owners {
			if j > 0 {
				body = append(body, ',')
			}
			body = append(append(append(body, '"'), owner.ID...), '"')
			owners = append(owners, owner.ID)
		}
		body = append(body, beforeBox...)
		if envelope.Owners = group.owners; len(group.owners) > 0 {
			if s.box, err = envelope.Seal(s.box[:0], group.values); err != nil {
				return Sealed{}, err
			}
			body = base64.StdEncoding.AppendEncode(body, s.box)
		}
		body = append(body, afterBox...)
	}
	s.body = append(body, afterEnvelopes...)
	room := stampRoom + len(s.LogID)
	line := make([]byte, room+len(s.body))
	copy(line[room:], s.body)
	sealed := Sealed{body: unsafe.String(&line[room], len(s.body)), room: line[:room], Facts: Facts{Mark: mark}}
	return sealed, sealed.Facts.read(sealed.body[:s.factsLength], owners)
}

// Opened returns the event that Seal has just sealed, as it will read once it is
// stored, apart from its stamp.
func (s *Sealer) Opened(sealed *Sealed) *Opened {
	r := &Record{Line: sealed.body, LogID: s.LogID, Event: sealed.body[:s.eventLength], Envelopes: make([]Envelope, len(s.groups))}
	opened := &Opened{Record: r, values: make([][]string, len(s.groups))}
	for i, group := range s.groups {
		for _, owner := range group.owners {
			r.Envelopes[i].Owners = append(r.Envelopes[i].Owners, owner.ID)
		}
		if len(group.owners) == 0 || slices.Contains(r.Envelopes[i].Owners, ExpiredDay) {
			opened.Erased = true
		} else {
			opened.values[i] = splitValues(group.values)
		}
	}
	return opened
}

// mark tells apart events that have no time and may share an id, so that finding
// a duplicate need not open them all. It is keyed with every owner's key, and so
// says nothing once any of them is erased.
func (s *Sealer) mark() (string, error) {
	if _, err := ulid.ParseStrict(s.draft.ID); err == nil || !s.draft.Time.IsZero() || s.draft.ID == "" {
		return "", nil
	}
	owners := s.appendOwners(nil, []int{draft.Log, draft.Everyone})
	if len(owners) == 0 {
		return "", nil
	}
	var keys []byte
	for _, owner := range owners {
		keys = append(keys, owner.Key[:]...)
	}
	content, err := jsontext.AppendFormat([]byte("lethe mark v1"), s.draft.Plain(), jsontext.ReorderRawObjects(true))
	if err != nil {
		return "", ErrMalformed
	}
	mac := hmac.New(sha256.New, keys)
	mac.Write(content)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)[:6]), nil
}

// appendEvent appends the event with placeholders and subject ids.
func (s *Sealer) appendEvent(dst []byte) []byte {
	d := s.draft
	// The actor may come after the targets in the text.
	parties := make([]int, 0, 8)
	for i, person := range d.People {
		if person.SubjectAt != 0 && s.subjects[i].ID != "" {
			parties = append(parties, i)
		}
	}
	slices.SortFunc(parties, func(a, b int) int { return d.People[a].SubjectAt - d.People[b].SubjectAt })

	dst = d.AppendOpening(dst)
	done := 1
	for _, i := range parties {
		dst = s.appendText(dst, done, d.People[i].SubjectAt)
		dst = append(append(append(dst, `,"subject":"`...), s.subjects[i].ID...), '"')
		done = d.People[i].SubjectAt
	}
	end := cmp.Or(d.DataAt, len(d.Text))
	dst = s.appendText(dst, done, end)
	s.factsLength = len(dst)
	return s.appendText(dst, end, len(d.Text))
}

// appendText appends part of the draft's text, moving the values in it to their
// groups.
func (s *Sealer) appendText(dst []byte, start, end int) []byte {
	d := s.draft
	for s.nextValue < len(d.Values) && d.Values[s.nextValue].Start < end {
		value := d.Values[s.nextValue]
		number := s.groupOf(value.Owners, s.Dated != nil && s.Dated[s.nextValue])
		s.nextValue++
		content := d.Text[value.Start:value.End]
		if s.nextValue < len(d.Values) && d.Values[s.nextValue].Start < value.End {
			content = string(s.appendText(nil, value.Start, value.End))
		}
		group := &s.groups[number]
		group.values = append(append(group.values, content...), '\n')
		dst = append(append(dst, d.Text[start:value.Start]...), placeholderStart...)
		dst = append(strconv.AppendInt(dst, int64(number), 10), '.')
		dst = append(strconv.AppendInt(dst, int64(group.count), 10), placeholderEnd...)
		group.count++
		start = value.End
	}
	return append(dst, d.Text[start:end]...)
}

// groupOf finds a group by subjects, not by people: two people may be one
// subject, and two envelopes with the same owners would share a key and a nonce.
func (s *Sealer) groupOf(people []int, isDated bool) int {
	isEveryone := !isDated && len(people) == 1 && people[0] == draft.Everyone
	if isEveryone && s.everyone >= 0 {
		return s.everyone
	}
	var scratch [4]seal.Owner
	owners := s.appendOwners(scratch[:0], people)
	if isDated && len(owners) > 0 {
		at, _ := slices.BinarySearchFunc(owners, s.Day.ID, func(owner seal.Owner, id string) int { return strings.Compare(owner.ID, id) })
		owners = slices.Insert(owners, at, s.Day)
	}
	var ids string
	if len(owners) == 1 {
		ids = owners[0].ID
	} else {
		var joined strings.Builder
		for _, owner := range owners {
			joined.WriteString(owner.ID + ",")
		}
		ids = joined.String()
	}
	number, found := s.byOwners[ids]
	if !found {
		number = len(s.groups)
		s.byOwners[ids] = number
		s.groups = slices.Grow(s.groups, 1)[:number+1]
		reused := &s.groups[number]
		*reused = group{owners: append(reused.owners[:0], owners...), values: reused.values[:0]}
	}
	if isEveryone {
		s.everyone = number
	}
	return number
}

// appendOwners returns distinct owners sorted by id, or none if one is erased.
func (s *Sealer) appendOwners(owners []seal.Owner, people []int) []seal.Owner {
	for _, person := range people {
		switch {
		case person == draft.Nobody:
			return nil
		case person == draft.Log, person == draft.Everyone && len(s.subjects) == 0:
			owners = append(owners, seal.Owner{ID: LogOwner, Key: s.LogKey})
		case person == draft.Everyone:
			owners = append(owners, s.subjects...)
		default:
			owners = append(owners, s.subjects[person])
		}
	}
	slices.SortFunc(owners, func(a, b seal.Owner) int { return strings.Compare(a.ID, b.ID) })
	if owners[0].ID == "" {
		return nil
	}
	return slices.CompactFunc(owners, func(a, b seal.Owner) bool { return a.ID == b.ID })
}
