package segment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// ExpiredThrough returns the last event that some noticed events say has expired.
func ExpiredThrough(noticed []Event) (through int64) {
	for _, event := range noticed {
		switch event.Facts.Action {
		case model.ActionExpired:
			through = max(through, gjson.Get(event.Facts.Data, "through").Int())
		case model.ActionDestroyed:
			return MaxLogSize
		}
	}
	return through
}

func (m *Manifest) leavesName() string { return m.files.numbered(segmentsFolder, m.First, ".leaves") }

// PutLeaves keeps the leaf hashes of a segment that is to expire, so that every proof
// about its range can still be made. Each record has a random salt, so they reveal nothing.
func (m *Manifest) PutLeaves(ctx context.Context, events []Event) error {
	var content []byte
	for i := range events {
		content = append(content, events[i].Leaf[:]...)
	}
	if err := put(ctx, m.files.Archive, m.leavesName(), content); err != nil {
		return err
	}
	_, err := m.Leaves(ctx)
	return err
}

// Leaves reads and checks the leaf hashes of an expired segment.
func (m *Manifest) Leaves(ctx context.Context) (leaves []tree.Hash, err error) {
	const size = len(tree.Hash{})
	frontier, end, err := m.Frontiers()
	if err != nil {
		return nil, err
	}
	content, err := read(ctx, m.files.Archive, m.leavesName(), (m.Last-m.First+1)*int64(size))
	if err != nil {
		return nil, err
	}
	for hash := range slices.Chunk(content[:len(content)/size*size], size) {
		leaves = append(leaves, tree.Hash(hash))
		frontier.Append(tree.Hash(hash), nil)
	}
	if len(content)%size != 0 || !frontier.Equal(end) {
		return nil, model.FileFault(m.leavesName(), "does not make the tree that its manifest states")
	}
	return leaves, m.checkCheckpoint(ctx, end)
}

// HasRecords reports whether the segment's records are still there.
func (m *Manifest) HasRecords(ctx context.Context) (bool, error) {
	file, err := open(ctx, m.files.Archive, m.files.dataName(m.Records, recordsExtension))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// DeleteRecords deletes the segment's index and then its records.
func (m *Manifest) DeleteRecords(ctx context.Context, deleter archive.Deleter) error {
	if err := remove(ctx, deleter, m.files.dataName(m.Index, indexExtension)); err != nil {
		return err
	}
	return remove(ctx, deleter, m.files.dataName(m.Records, recordsExtension))
}

// Delete deletes the snapshot, unless one that stays has the same file.
func (s *Snapshot) Delete(ctx context.Context, deleter archive.Deleter, staying []*Snapshot) error {
	if s == nil || slices.ContainsFunc(staying, func(other *Snapshot) bool { return other.name == s.name }) {
		return nil
	}
	return remove(ctx, deleter, s.name)
}

// DeleteData deletes the records, indexes and snapshots of every epoch, also those that no
// manifest names. It goes on past files that are locked.
func (f Files) DeleteData(ctx context.Context, deleter archive.Deleter) (locked error) {
	for epoch := range f.epochs() {
		var names []string
		for file, err := range f.Archive.List(ctx, epoch.folder("data")) {
			if err != nil {
				return fmt.Errorf("listing the archive: %w", err)
			}
			names = append(names, file.Name)
		}
		for _, name := range names {
			if err := remove(ctx, deleter, name); errors.Is(err, archive.ErrLocked) {
				locked = err
			} else if err != nil {
				return err
			}
		}
	}
	return locked
}

func remove(ctx context.Context, deleter archive.Deleter, name string) error {
	if err := deleter.Delete(ctx, name); err != nil {
		return fmt.Errorf("deleting from the archive: %w", err)
	}
	return nil
}
