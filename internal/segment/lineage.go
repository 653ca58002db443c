package segment

import (
	"context"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// Lineage is what evidence carries so that any of the log's earlier keys can check it.
type Lineage struct {
	PublicKey string `json:"public_key"`
	// Epochs are the notes that began epoch 2 and each after it.
	Epochs []string `json:"epochs,omitempty"`
}

// Lineage returns that of the current epoch.
func (f Files) Lineage() Lineage {
	lineage := Lineage{PublicKey: f.PublicKey}
	for _, ended := range f.Earlier {
		lineage.Epochs = append(lineage.Epochs, string(ended.Signed))
	}
	return lineage
}

// Open returns files with no archive, or a fault unless trusted, if there is one, leads
// to the lineage's key.
func (l Lineage) Open(trusted *tree.Verifier) (Files, error) {
	current, err := tree.NewVerifier(l.PublicKey)
	if err != nil || current.Origin.Epoch != int64(len(l.Epochs))+1 {
		return Files{}, model.EventFault(0, "it lacks a log's public key, or the notes of its epochs")
	}
	f, err := NewFiles(nil, current, func(epoch int64) ([]byte, error) { return []byte(l.Epochs[epoch-2]), nil })
	switch {
	case err != nil:
		return f, model.EventFault(0, "the notes of its epochs do not follow on from each other")
	case trusted == nil:
		return f, nil
	case trusted.Origin.LogID == f.Origin.LogID && trusted.Origin.Epoch > f.Origin.Epoch:
		return f, model.EventFault(0, "it is of epoch %d, and the public key given is of the later epoch %d: give an earlier key", f.Origin.Epoch, trusted.Origin.Epoch)
	}
	if fault := f.Trusts(trusted.PublicKey); fault != nil {
		return f, model.EventFault(0, "the public key given has not signed it, and does not lead to the key that has")
	}
	return f, nil
}

// EpochStarts returns the states of today's history from which epochs went on.
func (f Files) EpochStarts() (states []tree.State) {
	for _, ended := range f.Earlier {
		if ended.Next.Size <= f.End(ended.Origin.Epoch+1) {
			states = append(states, tree.State{Size: ended.Next.Size, Root: tree.Hash(ended.Next.Root)})
		}
	}
	return states
}

// RecentCheckpoints returns the sizes of the newest checkpoints of today's history.
func (f Files) RecentCheckpoints(ctx context.Context, count int) (sizes []int64, err error) {
	for epoch, end := range f.epochs() {
		for checkpoint, err := range epoch.listCheckpoints(ctx) {
			if err != nil || len(sizes) == count {
				return sizes, err
			}
			if checkpoint.Size <= end {
				sizes = append(sizes, checkpoint.Size)
			}
		}
	}
	return sizes, nil
}
