package backup

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/masterkey"
)

// maxValue is the most that either database stores in one.
const maxValue = 1 << 30

// ErrDamaged is for a backup that is not, to its last byte, what was written.
var ErrDamaged = errors.New("the backup is damaged or cut short")

// ErrOtherFile is for a file that never was a backup.
var ErrOtherFile = errors.New("the file is not what `lethe backup` writes. Unpack it if it is compressed. If it is a SQLite file or a dump, put it back with the database's own tools, and then run `lethe recover`")

// Reader reads a backup, and returns nothing that is not authentic. Only Finish says that
// the backup is whole.
type Reader struct {
	StoreID string
	Master  masterkey.Key
	Manifest

	opener  *opener
	decoder *zstd.Decoder
	content *bufio.Reader
}

// NewReader reads as far as the manifest. The caller must close it.
func NewReader(ctx context.Context, file io.Reader, source masterkey.Source) (*Reader, error) {
	in, r := bufio.NewReaderSize(file, chunkSize), &Reader{}
	key, err := r.readHeader(ctx, in, source)
	if err != nil {
		return nil, err
	}
	r.opener = &opener{chunks: newChunks(key), in: in}
	r.opener.buffer = make([]byte, chunkSize+r.opener.aead.Overhead())
	if r.decoder, err = zstd.NewReader(r.opener, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowSize)); err != nil {
		return nil, err
	}
	r.content = bufio.NewReaderSize(r.decoder, chunkSize)
	manifest, err := r.value()
	if text, _ := manifest.([]byte); err != nil || json.Unmarshal(text, &r.Manifest) != nil {
		defer r.Close()
		return nil, r.failure()
	}
	return r, nil
}

func (r *Reader) readHeader(ctx context.Context, in *bufio.Reader, source masterkey.Source) (*seal.Key, error) {
	var lines [3]string
	for i := range lines {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		lines[i] = strings.TrimSuffix(string(line), "\n")
	}
	switch first := lines[0]; {
	case first == firstLine:
	case strings.Contains(first, firstLine) && !strings.HasPrefix(first, firstLine) || strings.HasPrefix(first, firstLine+"\r"):
		return nil, fmt.Errorf("%w: it has been unpacked wrongly, or copied as text", ErrDamaged)
	case strings.HasPrefix(first, Start):
		return nil, fmt.Errorf("%w: the backup is in a later format", model.ErrNewerStore)
	default:
		return nil, ErrOtherFile
	}
	wrapped, err := base64.StdEncoding.Strict().DecodeString(lines[2])
	wanted, ok := seal.MasterID(wrapped)
	if err != nil || !ok {
		return nil, ErrDamaged
	}
	master, err := source.Open(ctx, false)
	switch {
	case errors.Is(err, masterkey.ErrMissing):
		return nil, fmt.Errorf("%w: %w; the backup needs the key %q", model.ErrWrongMasterKey, err, wanted)
	case err != nil:
		return nil, err
	case master.ID() != wanted:
		return nil, fmt.Errorf("%w: the backup was made with the key %q, and this is the key %q", model.ErrWrongMasterKey, wanted, master.ID())
	}
	r.StoreID, r.Master = lines[1], master
	key, err := seal.Unwrap(ctx, master, slotOf(r.StoreID), wrapped)
	if errors.Is(err, masterkey.ErrUnwrap) {
		return nil, ErrDamaged
	}
	return key, err
}

// failure tells a file that cannot be read from one that is damaged.
func (r *Reader) failure() error {
	if errors.Is(r.opener.err, io.EOF) {
		return ErrDamaged
	}
	return cmp.Or(r.opener.err, ErrDamaged)
}

func (r *Reader) value() (any, error) {
	switch kind, err := r.content.ReadByte(); {
	case err != nil || kind == nullValue:
		return nil, err
	case kind == numberValue:
		return binary.ReadVarint(r.content)
	}
	length, err := binary.ReadUvarint(r.content)
	if err != nil || length > maxValue {
		return nil, ErrDamaged
	}
	value := make([]byte, length)
	_, err = io.ReadFull(r.content, value)
	return value, err
}

// Row returns the next row of the table under way, or nil after its last. The values are
// nil, int64 or []byte.
func (r *Reader) Row(table Table) ([]any, error) {
	marker, err := r.content.ReadByte()
	if err == nil && marker == endOfTable {
		return nil, nil
	}
	row := make([]any, len(table.Columns))
	for i := 0; err == nil && i < len(row); i++ {
		row[i], err = r.value()
	}
	if err != nil {
		return nil, r.failure()
	}
	return row, nil
}

// Finish checks the rest of the file, to its end.
func (r *Reader) Finish() error {
	_, err := io.Copy(io.Discard, r.opener)
	return err
}

// Close frees the reader's memory.
func (r *Reader) Close() { r.decoder.Close() }
