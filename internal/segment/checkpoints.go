package segment

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// MaxLogSize is the most events that a log can hold.
const MaxLogSize = 1<<40 - 1

// Checkpoint is a checkpoint in the archive.
type Checkpoint struct {
	tree.State
	Name string
	// Stored is when the archive took it, by the archive's clock.
	Stored time.Time
}

// checkpointName counts down, so that the newest checkpoint is the first of a
// listing, and is split into folders so that none grows past 65,536 entries.
func (f Files) checkpointName(size int64) string {
	down := fmt.Sprintf("%010x", MaxLogSize-size)
	return fmt.Sprintf("%s%s/%s/%s-%d.checkpoint", f.folder("checkpoints"), down[:4], down[4:7], down[7:], size)
}

// PutCheckpoint stores the signed checkpoint of a size.
func (f Files) PutCheckpoint(ctx context.Context, size int64, signed []byte) error {
	return put(ctx, f.Archive, f.checkpointName(size), signed)
}

// listCheckpoints yields checkpoints newest first, without their root hashes.
func (f Files) listCheckpoints(ctx context.Context) iter.Seq2[Checkpoint, error] {
	return func(yield func(Checkpoint, error) bool) {
		for file, err := range f.Archive.List(ctx, f.folder("checkpoints")) {
			if err != nil {
				yield(Checkpoint{}, fmt.Errorf("listing the archive: %w", err))
				return
			}
			_, digits, _ := strings.CutLast(strings.TrimSuffix(file.Name, ".checkpoint"), "-")
			size, err := strconv.ParseInt(digits, 10, 64)
			if err == nil && file.Name == f.checkpointName(size) && !yield(Checkpoint{tree.State{Size: size}, file.Name, file.Modified}, nil) {
				return
			}
		}
	}
}

func (f Files) readCheckpoint(ctx context.Context, size int64) (tree.State, error) {
	name := f.checkpointName(size)
	signed, err := read(ctx, f.Archive, name, maxNoteBytes)
	if err != nil {
		return tree.State{}, err
	}
	state, err := f.OpenCheckpoint(signed)
	if err != nil {
		return tree.State{}, model.FileFault(name, "%v", err)
	}
	if state.Size != size {
		return tree.State{}, model.FileFault(name, "is the checkpoint of %d events, under another's name", state.Size)
	}
	return state, nil
}

// NewestCheckpoint returns the checkpoint of the greatest size, or nil.
func (f Files) NewestCheckpoint(ctx context.Context) (*Checkpoint, error) {
	for checkpoint, err := range f.listCheckpoints(ctx) {
		if err == nil {
			checkpoint.State, err = f.readCheckpoint(ctx, checkpoint.Size)
		}
		return &checkpoint, err
	}
	return nil, nil
}

// NewestSize returns how many events the current epoch is known to have had.
func (f Files) NewestSize(ctx context.Context) (size int64, err error) {
	if len(f.Earlier) > 0 {
		size = f.Earlier[len(f.Earlier)-1].Next.Size + 1 // its note is in its first event
	}
	newest, err := f.NewestCheckpoint(ctx)
	if err == nil && newest != nil {
		size = max(size, newest.Size)
	}
	return size, err
}

// CheckpointUpTo returns the largest checkpoint of today's history, in any epoch, that has
// at most some size, or nil.
func (f Files) CheckpointUpTo(ctx context.Context, size int64) (largest *Checkpoint, err error) {
	for epoch, end := range f.epochs() {
		for checkpoint, err := range epoch.listCheckpoints(ctx) {
			if err == nil && checkpoint.Size > min(size, end) {
				continue
			}
			if err == nil && (largest == nil || checkpoint.Size > largest.Size) {
				checkpoint.State, err = epoch.readCheckpoint(ctx, checkpoint.Size)
				largest = &checkpoint
			}
			if err != nil {
				return nil, err
			}
			break
		}
	}
	return largest, nil
}

// OpenKept checks a checkpoint of any epoch that someone has kept.
func (f Files) OpenKept(signed []byte) (tree.State, error) {
	for epoch, end := range f.epochs() {
		if state, err := epoch.OpenCheckpoint(signed); err == nil && state.Size > end {
			return state, fmt.Errorf("it states %d events of epoch %d, and a recovery gave up those after %d", state.Size, epoch.Origin.Epoch, end)
		} else if err == nil {
			return state, nil
		}
	}
	return f.OpenCheckpoint(signed)
}
