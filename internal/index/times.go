package index

import "encoding/binary"

// SetTimes adds each event's time, so that events can be counted by time without reading
// their rows. The part is the first event's number, and then the differences between the
// times, as varints.
func (b *Block) SetTimes(first int, entries []Entry) {
	part := binary.AppendUvarint(make([]byte, 0, 4*len(entries)), uint64(first))
	var previous int64
	for _, entry := range entries {
		micros, _, _ := entry.split()
		part, previous = binary.AppendVarint(part, micros-previous), micros
	}
	b[TimesPart] = part
}

// HasTimesFrom reports whether the block has times, and they start at an event's number.
func (b *Block) HasTimesFrom(first int) bool {
	start, width := binary.Uvarint(b[TimesPart])
	return width > 0 && start == uint64(first)
}

// EachAction calls visit with each action of a block, and the times of its events.
// It reads the parts of the actions and the times.
func (b *Block) EachAction(visit func(action string, times []int64)) error {
	first, times, err := b.times()
	var numbers []int
	var found []int64
	for part := b[ActionsPart]; err == nil && len(part) > 0; {
		var action, list []byte
		if action, part, err = cutSized(part); err == nil {
			list, part, err = cutSized(part)
		}
		if err == nil {
			numbers, err = appendNumbers(numbers[:0], list)
		}
		if err != nil {
			return err
		}
		found = found[:0]
		for _, number := range numbers {
			if number < first || number-first >= len(times) {
				return ErrMalformed
			}
			found = append(found, times[number-first])
		}
		visit(string(action), found)
	}
	return err
}

// Within returns the numbers of the block's events whose times are in a span.
func (b *Block) Within(span Span) (numbers []int, err error) {
	first, times, err := b.times()
	for i, micros := range times {
		if span.Overlaps(Span{micros, micros}) {
			numbers = append(numbers, first+i)
		}
	}
	return numbers, err
}

func (b *Block) times() (first int, times []int64, err error) {
	start, width := binary.Uvarint(b[TimesPart])
	if width <= 0 || start >= BlockSize {
		return 0, nil, ErrMalformed
	}
	times = make([]int64, 0, BlockSize)
	for part, micros := b[TimesPart][width:], int64(0); len(part) > 0; part = part[width:] {
		var step int64
		if step, width = binary.Varint(part); width <= 0 {
			return 0, nil, ErrMalformed
		}
		micros += step
		times = append(times, micros)
	}
	return int(start), times, nil
}
