package segment

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/tree"
)

// A segment ends at a multiple of MaxEvents, or once it has reached TargetBytes.
// That bounds both a reader's memory and the time for which a prune locks the log.
const (
	MaxEvents   = 2 * index.BlockSize
	TargetBytes = 24 << 20

	// maxFileBytes is TargetBytes and the largest record, with room to spare.
	maxFileBytes = 128 << 20

	segmentsFolder    = "segments"
	manifestExtension = ".manifest"
	recordsExtension  = ".ndjson.zst"
	indexExtension    = ".index"
)

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFileBytes))
})

func (f Files) dataName(file DataFile, extension string) string {
	return f.folder("data") + file.SHA256 + extension
}

// Write stores events as a segment: the data files, then the manifest, whose
// range, times and files it fills in.
func (f Files) Write(ctx context.Context, signer *tree.Signer, manifest Manifest, events []Event) error {
	indexed := parallel.Start(func() *index.Block { return buildIndex(events) })
	packed, err := packRecords(events)
	block := indexed()
	if err != nil {
		return err
	}
	if manifest.Records, err = f.putData(ctx, packed, recordsExtension); err != nil {
		return err
	}
	if manifest.Index, err = f.putData(ctx, block.Encode(), indexExtension); err != nil {
		return err
	}
	span, err := block.Span()
	if err != nil {
		return err
	}
	manifest.First, manifest.Last = events[0].Seq, events[len(events)-1].Seq
	manifest.Earliest, manifest.Latest, manifest.PrunedAt = span.Earliest, span.Latest, manifest.PrunedAt.UTC()
	return f.putNote(ctx, f.ManifestName(manifest.First), signer, manifest)
}

func packRecords(events []Event) ([]byte, error) {
	size := 0
	for _, event := range events {
		size += len(event.Line) + 1
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(2))
	if err != nil {
		return nil, err
	}
	packed := bytes.NewBuffer(make([]byte, 0, size*2/3))
	encoder.ResetContentSize(packed, int64(size))
	lines := bufio.NewWriterSize(encoder, 64<<10)
	for _, event := range events {
		_, _ = lines.WriteString(event.Line) // Flush has any error
		_ = lines.WriteByte('\n')
	}
	err = errors.Join(lines.Flush(), encoder.Close())
	return packed.Bytes(), err
}

func (f Files) putData(ctx context.Context, content []byte, extension string) (DataFile, error) {
	file := DataFile{hashOf(content), int64(len(content))}
	if err := put(ctx, f.Archive, f.dataName(file, extension), content); err != nil {
		return file, err
	}
	// A manifest cannot be taken back, so it names only files that are really there.
	_, _, err := f.readData(ctx, file, extension)
	return file, err
}

func (f Files) readData(ctx context.Context, file DataFile, extension string) (name string, content []byte, err error) {
	name = f.dataName(file, extension)
	content, err = read(ctx, f.Archive, name, min(file.Size, maxFileBytes))
	if err == nil && hashOf(content) != file.SHA256 {
		err = changedFile(name)
	}
	return name, content, err
}

func changedFile(name string) error {
	return model.FileFault(name, "was changed: it does not have the hash in its manifest")
}

// Lines reads a segment's records.
func (f Files) Lines(ctx context.Context, manifest *Manifest) ([]string, error) {
	name, packed, err := manifest.files.readData(ctx, manifest.Records, recordsExtension)
	if err != nil {
		return nil, err
	}
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	content, err := decoder.DecodeAll(packed, nil)
	// Nothing else has content, so it need not be copied.
	lines := strings.Split(strings.TrimSuffix(unsafe.String(unsafe.SliceData(content), len(content)), "\n"), "\n")
	if err != nil || int64(len(lines)) != manifest.Last-manifest.First+1 {
		return nil, model.FileFault(name, "does not hold the records of events %d to %d", manifest.First, manifest.Last)
	}
	return lines, nil
}

// Index reads a segment's index, in which its first event has the number zero.
func (f Files) Index(ctx context.Context, manifest *Manifest) (*index.Block, error) {
	name, content, err := manifest.files.readData(ctx, manifest.Index, indexExtension)
	if err != nil {
		return nil, err
	}
	block, err := index.Decode(content)
	if err != nil {
		return nil, model.FileFault(name, "%v", err)
	}
	return block, nil
}

// Check reads a whole segment and checks all that its manifest says about it. Records
// that are byte for byte those of written are not derived again.
func (f Files) Check(ctx context.Context, manifest *Manifest, written ...Event) ([]Event, error) {
	frontier, end, err := manifest.Frontiers()
	if err != nil {
		return nil, err
	}
	lines, err := f.Lines(ctx, manifest)
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(lines))
	err = parallel.Chunks(len(lines), func(start, stop int) (err error) {
		for i := start; i < stop && err == nil; i++ {
			if seq := manifest.First + int64(i); i < len(written) && written[i].Seq == seq && written[i].Line == lines[i] {
				events[i] = written[i]
			} else {
				events[i], err = Derive(lines[i], f.Origin.LogID, seq)
			}
		}
		return err
	})
	if err != nil {
		return nil, model.FileFault(manifest.name, "%v", err)
	}
	for _, event := range events {
		if !event.Facts.IsOwn() && (manifest.Keep == 0 || !event.Facts.OldAt(event.RecordedAt, manifest.PrunedAt, manifest.Keep)) {
			fault := model.FileFault(manifest.name, "event %d was pruned while younger than the period of %s", event.Seq, manifest.Keep)
			fault.Seq = event.Seq
			return nil, fault
		}
		frontier.Append(event.Leaf, nil)
	}
	if !frontier.Equal(end) {
		return nil, model.FileFault(manifest.name, "its records do not make the tree that it states")
	}
	if err := manifest.checkCheckpoint(ctx, end); err != nil {
		return nil, err
	}
	if manifest.Snapshot != nil {
		if err := f.ReadSnapshot(ctx, manifest.Snapshot, nil); err != nil {
			return events, err
		}
	}
	return events, f.checkIndex(ctx, manifest, buildIndex(events))
}

func (m *Manifest) checkCheckpoint(ctx context.Context, end tree.Frontier) error {
	checkpoint, err := m.files.readCheckpoint(ctx, m.Checkpoint)
	if err == nil && (checkpoint.Size <= m.Last || !checkpoint.Extends(end.State(), m.Consistency)) {
		return model.FileFault(m.name, "its events are not in the checkpoint of %d events", checkpoint.Size)
	}
	return err
}

func (f Files) checkIndex(ctx context.Context, manifest *Manifest, want *index.Block) error {
	name, content, err := manifest.files.readData(ctx, manifest.Index, indexExtension)
	if err != nil {
		return err
	}
	span, err := want.Span()
	if err != nil || !bytes.Equal(content, want.Encode()) || span != (index.Span{Earliest: manifest.Earliest, Latest: manifest.Latest}) {
		return model.FileFault(name, "is not the index of the segment's records")
	}
	return nil
}
