package index

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
)

// BlockSize is how many events the database indexes at a time. Entries placed at
// random in a B-tree are what slows a growing table, so terms are written once a
// block, and the entries after the last whole block are scanned.
const BlockSize = 8192

// MaxEvents is the most events that one [Block] can cover.
const MaxEvents = 1 << 16

// The parts of a block. A term is in the part numbered by its top eight bits, so
// that a search reads 1/256 of the index for each term.
const (
	SpanPart    = 256
	ActionsPart = 257
	// TimesPart is in the database alone. See [Block.SetTimes].
	TimesPart = 258
	Parts     = 259
)

// Block is the index of a run of events, which it numbers from zero.
//
// The span part is the earliest and latest time. Every other part is a sorted
// run of keys, each followed by the byte length of its list and the list: the
// differences between the numbers of its events, as varints.
type Block [Parts][]byte

// ErrMalformed means that bytes are not an index.
var ErrMalformed = errors.New("the index is malformed")

// Part is the part of a block that holds the term.
func (t Term) Part() int { return int(t >> 32) }

// Span is a range of times in microseconds, both ends included.
type Span struct{ Earliest, Latest int64 }

// AllTime covers every time.
var AllTime = Span{math.MinInt64, math.MaxInt64}

// Overlaps reports whether some time is in both.
func (s Span) Overlaps(other Span) bool {
	return s.Earliest <= other.Latest && other.Earliest <= s.Latest
}

// Covers reports whether every time of other is in s.
func (s Span) Covers(other Span) bool {
	return s.Earliest <= other.Earliest && other.Latest <= s.Latest
}

// Build indexes entries, the first of which has the number first.
func Build(first int, entries []Entry) *Block {
	// A counting sort by part leaves only short runs to sort.
	var starts [SpanPart + 1]int
	span := Span{math.MaxInt64, math.MinInt64}
	actions := map[string]*[]uint64{}
	for i, entry := range entries {
		micros, action, terms := entry.split()
		span = Span{min(span.Earliest, micros), max(span.Latest, micros)}
		numbers := actions[string(action)]
		if numbers == nil {
			numbers = new([]uint64)
			actions[string(action)] = numbers
		}
		*numbers = append(*numbers, uint64(first+i))
		for at := 0; at < len(terms); at += termBytes {
			starts[int(terms[at])+1]++
		}
	}
	for part := range SpanPart {
		starts[part+1] += starts[part]
	}
	postings := make([]uint64, starts[SpanPart])
	next := starts
	for i, entry := range entries {
		for _, _, terms := entry.split(); len(terms) > 0; terms = terms[termBytes:] {
			postings[next[terms[0]]] = uint64(readTerm(terms))<<16 | uint64(first+i)
			next[terms[0]]++
		}
	}

	block := &Block{}
	for part := range SpanPart {
		block[part] = encodePart(postings[starts[part]:starts[part+1]])
	}
	block[SpanPart] = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(span.Earliest)), uint64(span.Latest))
	for _, action := range slices.Sorted(maps.Keys(actions)) {
		block[ActionsPart] = appendList(appendSized(block[ActionsPart], []byte(action)), *actions[action])
	}
	return block
}

// encodePart takes postings, which are a term above a 16-bit number.
func encodePart(postings []uint64) []byte {
	slices.Sort(postings)
	part := make([]byte, 0, 7*min(len(postings), 512))
	for len(postings) > 0 {
		term, count := postings[0]>>16, 1
		for count < len(postings) && postings[count]>>16 == term {
			count++
		}
		part = appendList(binary.BigEndian.AppendUint32(part, uint32(term)), postings[:count])
		postings = postings[count:]
	}
	return part
}

func appendList(dst []byte, postings []uint64) []byte {
	list := make([]byte, 0, 64)
	var previous uint16
	for _, posting := range postings {
		list = binary.AppendUvarint(list, uint64(uint16(posting)-previous))
		previous = uint16(posting)
	}
	return appendSized(dst, list)
}

func appendSized(dst, content []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

func cutSized(data []byte) (content, rest []byte, err error) {
	length, width := binary.Uvarint(data)
	if width <= 0 || length > uint64(len(data)-width) {
		return nil, nil, ErrMalformed
	}
	return data[width:][:length], data[width+int(length):], nil
}

func appendNumbers(numbers []int, list []byte) ([]int, error) {
	for number := uint64(0); len(list) > 0; {
		step, width := binary.Uvarint(list)
		if number += step; width <= 0 || step >= MaxEvents || number >= MaxEvents {
			return nil, ErrMalformed
		}
		numbers, list = append(numbers, int(number)), list[width:]
	}
	return numbers, nil
}

// Span returns the times that the block's events lie between.
func (b *Block) Span() (Span, error) {
	part := b[SpanPart]
	if len(part) != 16 {
		return Span{}, ErrMalformed
	}
	return Span{int64(binary.BigEndian.Uint64(part)), int64(binary.BigEndian.Uint64(part[8:]))}, nil
}

// AppendTerm appends the numbers of the events that have a term.
func (b *Block) AppendTerm(numbers []int, term Term) ([]int, error) {
	for part := b[term.Part()]; len(part) > 0; {
		if len(part) < 4 {
			return nil, ErrMalformed
		}
		key := binary.BigEndian.Uint32(part)
		list, rest, err := cutSized(part[4:])
		if err != nil || key > uint32(term) {
			return numbers, err
		}
		if key == uint32(term) {
			return appendNumbers(numbers, list)
		}
		part = rest
	}
	return numbers, nil
}

func (b *Block) appendActions(numbers []int, matches func(string) bool) ([]int, error) {
	for part := b[ActionsPart]; len(part) > 0; {
		action, rest, err := cutSized(part)
		if err != nil {
			return nil, err
		}
		var list []byte
		if list, part, err = cutSized(rest); err == nil && matches(string(action)) {
			numbers, err = appendNumbers(numbers, list)
		}
		if err != nil {
			return nil, err
		}
	}
	return numbers, nil
}

const fileHeader = "lethe index v1\n"

// Encode returns the block as a segment's index file.
func (b *Block) Encode() []byte {
	file := []byte(fileHeader)
	for _, part := range b[:TimesPart] {
		file = appendSized(file, part)
	}
	return file
}

// Decode reads a segment's index file.
func Decode(file []byte) (block *Block, err error) {
	if len(file) < len(fileHeader) || string(file[:len(fileHeader)]) != fileHeader {
		return nil, ErrMalformed
	}
	block, file = &Block{}, file[len(fileHeader):]
	for part := range TimesPart {
		if block[part], file, err = cutSized(file); err != nil {
			return nil, err
		}
	}
	return block, nil
}
