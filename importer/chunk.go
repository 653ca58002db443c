package importer

import (
	"sync"

	"github.com/lethe/lethe"
)

const (
	chunkEntries = 256
	chunkBytes   = 192 << 10
)

// entry is a record on its way to becoming an event, a rejection or a skip.
type entry struct {
	file *file
	line int
	item int
	size int // of its text in the chunk

	cause string
	skip  string

	format string
	draft  lethe.Draft
	// derived is set when the record has no id of its own.
	derived derivedID
}

// chunk is a run of records, possibly from several files, that one worker drafts.
type chunk struct {
	entries []entry
	text    []byte
	read    int64 // input bytes read when it was full
	drafted chan struct{}
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func newChunk() *chunk {
	c, _ := chunks.Get().(*chunk)
	c.drafted = make(chan struct{})
	return c
}

func (c *chunk) release() {
	if cap(c.text) > 2*chunkBytes {
		return // one huge record must not hold memory for the whole import
	}
	clear(c.entries)
	c.entries, c.text = c.entries[:0], c.text[:0]
	chunks.Put(c)
}

// weight is the chunk's share of the memory that reading ahead may take.
func (c *chunk) weight() int64 { return min(int64(len(c.text)), readAheadBytes) }

func (c *chunk) draft(drafter *drafter, key fingerprintKey) {
	defer close(c.drafted)
	text := c.text
	for i := range c.entries {
		e := &c.entries[i]
		if e.size == 0 {
			continue
		}
		drafter.draft(text[:e.size], e)
		text = text[e.size:]
		if e.format != "" && !e.draft.HasID() {
			e.derived = deriveID(e.draft, key)
		}
	}
}
