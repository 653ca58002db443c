package index

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Equal reports whether two blocks are the same, byte for byte.
func (b *Block) Equal(other *Block) bool { return slices.EqualFunc(b[:], other[:], bytes.Equal) }

// FirstHidden returns the lowest number that the sound block want lists under
// some key, and that b does not.
func (b *Block) FirstHidden(want *Block) (first int, found bool) {
	compare := func(list []byte, listed []int) {
		wanted, _ := appendNumbers(nil, list)
		for _, number := range wanted {
			if _, ok := slices.BinarySearch(listed, number); !ok && (!found || number < first) {
				first, found = number, true
			}
		}
	}
	// A part that cannot be read lists nothing, so its error adds no information.
	for part, content := range want[:TimesPart] {
		if part == SpanPart || bytes.Equal(content, b[part]) {
			continue
		}
		for len(content) > 0 {
			var listed []int
			if part == ActionsPart {
				var action []byte
				action, content, _ = cutSized(content)
				listed, _ = b.appendActions(nil, func(other string) bool { return other == string(action) })
			} else {
				listed, _ = b.AppendTerm(nil, Term(part)<<32|Term(binary.BigEndian.Uint32(content)))
				content = content[4:]
			}
			var list []byte
			list, content, _ = cutSized(content)
			compare(list, listed)
		}
	}
	return first, found
}
