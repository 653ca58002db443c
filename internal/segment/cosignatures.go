package segment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// Cosigned is a checkpoint that a witness has cosigned.
type Cosigned struct {
	tree.State
	// Note has both signatures.
	Note []byte
	At   time.Time
	// Pruned is the last event that was archived then, and Path the proof that the
	// checkpoint extends the tree that ends there. They tie it to the segments.
	Pruned int64
	Path   [][]byte
}

func witnessID(w *tree.Witness) string { return fmt.Sprintf("%08x", w.KeyHash()) }

func (f Files) cosignedFolder(w *tree.Witness) string {
	return f.folder("cosignatures/" + witnessID(w))
}

// cosignedName counts down, as a checkpoint's does.
func (f Files) cosignedName(w *tree.Witness, size int64) string {
	return f.cosignedFolder(w) + strings.TrimPrefix(f.checkpointName(size), f.folder("checkpoints"))
}

// PutCosigned stores a cosignature, unless another process was first. Before a witness's
// first it stores the key, by which [Files.Witnesses] finds them.
func (f Files) PutCosigned(ctx context.Context, w *tree.Witness, cosigned Cosigned, isFirst bool) error {
	if isFirst {
		if err := f.putIfAbsent(ctx, f.folder("witnesses")+witnessID(w), []byte(w.Key+"\n")); err != nil {
			return err
		}
	}
	return f.putIfAbsent(ctx, f.cosignedName(w, cosigned.Size), tree.AppendExtension(nil, cosigned.Pruned, cosigned.Path, cosigned.Note))
}

func (f Files) putIfAbsent(ctx context.Context, name string, content []byte) error {
	if err := put(ctx, f.Archive, name, content); !errors.Is(err, model.ErrDamaged) {
		return err
	}
	return nil
}

// Witnesses returns those that have cosigned in the current epoch.
func (f Files) Witnesses(ctx context.Context) (witnesses []*tree.Witness, err error) {
	for file, err := range f.Archive.List(ctx, f.folder("witnesses")) {
		if err != nil {
			return nil, fmt.Errorf("listing the archive: %w", err)
		}
		key, err := read(ctx, f.Archive, file.Name, maxNoteBytes)
		if err != nil {
			return nil, err
		}
		if w, err := tree.NewWitness(string(key)); err == nil {
			witnesses = append(witnesses, w)
		}
	}
	return witnesses, nil
}

// CosignedUpTo returns a witness's largest cosignature in the current epoch that has at most
// some size, or nil.
func (f Files) CosignedUpTo(ctx context.Context, w *tree.Witness, size int64) (*Cosigned, error) {
	for file, err := range f.Archive.List(ctx, f.cosignedFolder(w)) {
		if err != nil {
			return nil, fmt.Errorf("listing the archive: %w", err)
		}
		if !strings.HasSuffix(file.Name, ".checkpoint") || file.Name < f.cosignedName(w, size) {
			continue
		}
		text, err := read(ctx, f.Archive, file.Name, maxNoteBytes)
		if err != nil {
			return nil, err
		}
		c := &Cosigned{}
		if c.Pruned, c.Path, c.Note, err = tree.ParseExtension(text); err == nil {
			c.State, err = f.OpenCheckpoint(c.Note)
		}
		if err == nil {
			_, c.At, err = w.Cosignature(c.Note)
		}
		if err == nil && file.Name != f.cosignedName(w, c.Size) {
			err = fmt.Errorf("is the cosignature of %d events, under another's name", c.Size)
		}
		if err != nil {
			return nil, model.FileFault(file.Name, "%v", err)
		}
		return c, nil
	}
	return nil, nil
}

// RequireCosigned returns a fault unless a witness has cosigned the newest checkpoint. An
// older one would not do: a fork has the cosignatures from before it began.
func (f Files) RequireCosigned(ctx context.Context, w *tree.Witness) (*Cosigned, error) {
	newest, err := f.NewestCheckpoint(ctx)
	if err != nil {
		return nil, err
	}
	cosigned, err := f.CosignedUpTo(ctx, w, MaxLogSize)
	switch {
	case err != nil:
		return nil, err
	case cosigned == nil:
		return nil, model.EventFault(0, "witness %s has cosigned no checkpoint of %s with the key given", w.Name(), f.Origin)
	case newest != nil && cosigned.Size < newest.Size:
		return nil, model.EventFault(0, "witness %s has cosigned %d events, and not the newest checkpoint, of %d", w.Name(), cosigned.Size, newest.Size)
	}
	stored, err := f.readCheckpoint(ctx, cosigned.Size)
	if err == nil && stored != cosigned.State {
		err = model.FileFault(f.checkpointName(cosigned.Size), "is not the checkpoint that witness %s cosigned", w.Name())
	}
	return cosigned, err
}

// checkCosigned ties a cosignature to the segments, which end before its checkpoint.
func (a *Audit) checkCosigned(ctx context.Context, w *tree.Witness) error {
	cosigned, err := a.RequireCosigned(ctx, w)
	if err != nil {
		return err
	}
	var archived tree.Frontier
	if len(a.Segments) > 0 {
		manifest, err := a.Manifest(ctx, a.Segments[len(a.Segments)-1])
		if err != nil {
			return err
		}
		start, end, err := manifest.Frontiers()
		if archived = end; err != nil {
			return err
		}
		if _, err := a.PruneNotice(ctx, manifest.First); errors.Is(err, fs.ErrNotExist) && cosigned.Pruned == start.Size() {
			archived = start // the last prune has not finished
		}
	}
	if cosigned.Pruned != archived.Size() || !cosigned.Extends(archived.State(), cosigned.Path) {
		return model.FileFault(a.cosignedName(w, cosigned.Size), "does not prove that witness %s saw the %d events of the segments", w.Name(), archived.Size())
	}
	a.report.Cosigned = append(a.report.Cosigned, model.Cosigned{Witness: w.Name(), Events: archived.Size(), At: cosigned.At})
	return nil
}
