package importer

import "sync"

const (
	chunkEntries = 256
	chunkBytes   = 192 << 10
)

// entry is a record on its way to becoming events, a rejection or a skip.
type entry struct {
	file *file
	line int
	item int
	size int // of its text in the chunk; 0 if it stands for the file or is a rejection
	// format is set if the record's container has told it.
	format *format

	// events counts its share of the chunk's, and err is why it has none.
	events int
	err    error
}

// chunk is a run of records, possibly from several files, that one worker drafts.
type chunk struct {
	entries []entry
	events  []event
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
	clear(c.events[:cap(c.events)])
	c.entries, c.events, c.text = c.entries[:0], c.events[:0], c.text[:0]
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
		before := len(c.events)
		drafter.order = e.file.order
		c.events, e.err = drafter.draft(c.events, text[:e.size], e.format)
		e.events, text = len(c.events)-before, text[e.size:]
	}
	for i := range c.events {
		if e := &c.events[i]; !e.draft.HasID() {
			e.derived = deriveID(e.draft, key)
		}
	}
}
