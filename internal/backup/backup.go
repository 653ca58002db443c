// Package backup writes and reads the file that a backup is. docs/operations.md specifies it.
package backup

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/masterkey"
)

const (
	// Start is how a backup of any version starts.
	Start      = "lethe backup v"
	firstLine  = Start + "1"
	windowSize = 1 << 20
)

// What comes before each value, and before each row or after a table's last.
const (
	nullValue, numberValue, bytesValue = 0, 1, 2
	endOfTable, startOfRow             = 0, 1
)

// Manifest is the first thing in a backup. The rows of its tables follow in order.
type Manifest struct {
	CreatedAt time.Time `json:"created_at"`
	// Version is that of the tables.
	Version int64 `json:"version"`
	// KeyCheck is the store's wrapped key, which vouches for the logs that are gone.
	KeyCheck []byte  `json:"key_check"`
	Logs     []Log   `json:"logs"`
	Tables   []Table `json:"tables"`
}

// Log is what can be compared with the archive before anything is restored.
type Log struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Events int64  `json:"events"`
	// PublicKey is empty if the log's keys were damaged.
	PublicKey string `json:"public_key"`
}

// Table names the values of a table's rows.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

func slotOf(storeID string) seal.Slot { return seal.Slot{LogID: storeID, Purpose: "backup"} }

// Writer writes a backup. Without Close it is one that no reader accepts.
type Writer struct {
	sealer     *sealer
	compressor *zstd.Encoder
	row        []byte
}

// NewWriter starts a backup under a key of its own, which only master opens.
func NewWriter(ctx context.Context, out io.Writer, master masterkey.Key, storeID string, manifest *Manifest) (*Writer, error) {
	key := seal.NewKey()
	wrapped, err := seal.Wrap(ctx, master, slotOf(storeID), key)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(out, "%s\n%s\n%s\n", firstLine, storeID, base64.StdEncoding.EncodeToString(wrapped)); err != nil {
		return nil, err
	}
	w := &Writer{sealer: &sealer{chunks: newChunks(key), out: out}}
	w.compressor, err = zstd.NewWriter(w.sealer, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(windowSize), zstd.WithEncoderConcurrency(1))
	if err == nil {
		_, err = w.compressor.Write(appendBytes(nil, text))
	}
	return w, err
}

func appendBytes[Bytes string | []byte](row []byte, value Bytes) []byte {
	return append(binary.AppendUvarint(append(row, bytesValue), uint64(len(value))), value...)
}

// Row writes values that are nil, int64, string or []byte.
func (w *Writer) Row(values []any) error {
	w.row = append(w.row[:0], startOfRow)
	for _, value := range values {
		switch value := value.(type) {
		case nil:
			w.row = append(w.row, nullValue)
		case int64:
			w.row = binary.AppendVarint(append(w.row, numberValue), value)
		case string:
			w.row = appendBytes(w.row, value)
		case []byte:
			w.row = appendBytes(w.row, value)
		default:
			return errors.New("a value is not a whole number, text or bytes")
		}
	}
	_, err := w.compressor.Write(w.row)
	return err
}

// EndTable follows the last row of each table.
func (w *Writer) EndTable() error {
	_, err := w.compressor.Write([]byte{endOfTable})
	return err
}

// Close completes the backup.
func (w *Writer) Close() error {
	if err := w.compressor.Close(); err != nil {
		return err
	}
	return w.sealer.flush(true)
}
