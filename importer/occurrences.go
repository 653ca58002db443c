package importer

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
)

const (
	slotBytes   = len(fingerprint{}) + 4 // and its count; 0 marks a free slot
	bucketBytes = 128 * slotBytes
	// tableMemory holds about 1.4 million fingerprints.
	tableMemory = 32 << 20
)

// occurrences counts fingerprints exactly, in bounded memory. It is a hash
// table whose buckets are chosen by a fingerprint's leading bits, so doubling
// it is one pass in order, which suits a file as well as memory.
type occurrences struct {
	table storage
	bits  int
	// memory is the size past which the table moves to a file; 0 is tableMemory.
	memory int
	bucket [bucketBytes]byte
}

type storage interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// add returns how often f has now been seen.
func (o *occurrences) add(f fingerprint) (uint32, error) {
	if o.table == nil {
		o.table = make(memoryStorage, bucketBytes)
	}
	start := bucketOf(f[:], o.bits) * int64(bucketBytes)
	if _, err := o.table.ReadAt(o.bucket[:], start); err != nil {
		return 0, err
	}
	for at := 0; at < bucketBytes; at += slotBytes {
		slot := o.bucket[at : at+slotBytes]
		count := countIn(slot)
		if count != 0 && fingerprint(slot) != f {
			continue
		}
		if count == math.MaxUint32 {
			return 0, errors.New("one record is repeated too often")
		}
		copy(slot, f[:])
		binary.LittleEndian.PutUint32(slot[len(f):], count+1)
		_, err := o.table.WriteAt(slot, start+int64(at))
		return count + 1, err
	}
	if err := o.double(); err != nil {
		return 0, err
	}
	return o.add(f)
}

func bucketOf(slot []byte, bits int) int64 {
	return int64(binary.BigEndian.Uint64(slot) >> 1 >> (63 - bits))
}

func countIn(slot []byte) uint32 { return binary.LittleEndian.Uint32(slot[len(fingerprint{}):]) }

// double splits every bucket in two.
func (o *occurrences) double() error {
	old, buckets := o.table, int64(1)<<o.bits
	larger, err := o.newStorage(2 * buckets * int64(bucketBytes))
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }()
	o.table, o.bits = larger, o.bits+1
	pair := make([]byte, 2*bucketBytes)
	for i := range buckets {
		if _, err := old.ReadAt(o.bucket[:], i*int64(bucketBytes)); err != nil {
			return err
		}
		clear(pair)
		free := [2]int{0, bucketBytes}
		for at := 0; at < bucketBytes && countIn(o.bucket[at:]) != 0; at += slotBytes {
			half := bucketOf(o.bucket[at:], o.bits) & 1
			free[half] += copy(pair[free[half]:], o.bucket[at:at+slotBytes])
		}
		if _, err := larger.WriteAt(pair, i*int64(len(pair))); err != nil {
			return err
		}
	}
	return nil
}

func (o *occurrences) newStorage(size int64) (storage, error) {
	if size <= int64(cmp.Or(o.memory, tableMemory)) {
		return make(memoryStorage, size), nil
	}
	file, err := os.CreateTemp("", "lethe-import-")
	if err != nil {
		return nil, err
	}
	return temporaryFile{File: file, unlinked: os.Remove(file.Name()) == nil}, nil
}

// reset forgets everything, and frees the table.
func (o *occurrences) reset() {
	if o.table != nil {
		_ = o.table.Close() // nothing in it is needed again
	}
	o.table, o.bits = nil, 0
}

type memoryStorage []byte

func (m memoryStorage) ReadAt(p []byte, at int64) (int, error)  { return copy(p, m[at:]), nil }
func (m memoryStorage) WriteAt(p []byte, at int64) (int, error) { return copy(m[at:], p), nil }
func (m memoryStorage) Close() error                            { return nil }

// temporaryFile has no name, except on Windows, which cannot remove an open file.
type temporaryFile struct {
	*os.File
	unlinked bool
}

func (t temporaryFile) Close() error {
	if t.unlinked {
		return t.File.Close()
	}
	return errors.Join(t.File.Close(), os.Remove(t.Name()))
}
