package segment

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// openFiles returns the files of a log by any of its public keys, with no database.
func openFiles(ctx context.Context, files archive.Archive, verifier *tree.Verifier) (Files, error) {
	f, err := NewFiles(files, verifier, func(epoch int64) ([]byte, error) {
		return read(ctx, files, epochName(verifier.Origin.LogID, epoch), maxNoteBytes)
	})
	if err != nil {
		return f, err
	}
	return f.Follow(ctx)
}

// VerifyArchive checks a log's files with its public key alone.
func VerifyArchive(ctx context.Context, files archive.Archive, options model.VerifyOptions) (model.Report, error) {
	return auditArchive(ctx, files, options, nil)
}

var errStopped = errors.New("stopped")

// ReadArchive yields the archived events in order, each segment's once it has been
// checked, and ends with the first fault.
func ReadArchive(ctx context.Context, files archive.Archive, options model.VerifyOptions) iter.Seq2[model.StoredEvent, error] {
	return func(yield func(model.StoredEvent, error) bool) {
		report, err := auditArchive(ctx, files, options, func(checked *Event) error {
			event, err := checked.Sealed().Decode()
			if err != nil {
				return model.EventFault(checked.Seq, "%v", err)
			}
			if event.Archived = true; !yield(event, nil) {
				return errStopped
			}
			return nil
		})
		if err == nil && !report.OK {
			err = &report.Faults[0]
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(model.StoredEvent{}, err)
		}
	}
}

// auditArchive stops at the first fault if there is a visit.
func auditArchive(ctx context.Context, files archive.Archive, options model.VerifyOptions, visit func(*Event) error) (model.Report, error) {
	witnesses, err := tree.NewWitnesses(options.Witnesses)
	if err != nil {
		return model.Report{}, err
	}
	verifier, err := tree.NewVerifier(options.PublicKey)
	if err != nil {
		return model.Report{}, err
	}
	log, unfollowed := openFiles(ctx, files, verifier)
	if fault, ok := errors.AsType[*model.Fault](unfollowed); ok {
		return model.Report{Faults: []model.Fault{*fault}}, nil
	} else if unfollowed != nil {
		return model.Report{}, unfollowed
	}
	a, err := NewAudit(ctx, log, options.Checkpoint, 0)
	if err != nil {
		return model.Report{}, err
	}
	if id, err := StoreID(ctx, files); err == nil && id != verifier.Origin.StoreID {
		a.Fault(model.FileFault(storeMarker, "is missing or another store's: this is not the archive that the public key belongs to"))
	} else if err := a.Note(err); err != nil {
		return model.Report{}, err
	}
	if a.report.Checkpoints == 0 {
		a.Fault(model.EventFault(0, "the archive has no checkpoint signed by this key"))
	}
	for _, witness := range witnesses {
		if err := a.Note(a.checkCosigned(ctx, witness)); err != nil {
			return model.Report{}, err
		}
	}
	archived := map[int64]tree.Hash{}
	var unvisited []*Event
	a.OnEvent = func(event *Event) {
		if visit != nil && event.Seq > a.report.Expired {
			unvisited = append(unvisited, event)
		}
		if model.IsNoticed(event.Facts.Action) {
			archived[event.Seq] = event.Leaf
		}
		// A prune never takes the event of an erasure that has no notice yet.
		if _, listed := slices.BinarySearch(a.Erasures, event.Seq); event.Erasure() != nil && !listed {
			a.Fault(model.FileFault(a.ErasureNoticeName(event.Seq), "is missing"))
		}
	}
	for i, first := range a.Segments {
		options.Progress.Report(first-1, a.Segments[len(a.Segments)-1])
		if err := a.archivedSegment(ctx, first, i == len(a.Segments)-1); err != nil {
			return model.Report{}, err
		}
		if visit != nil && len(a.report.Faults) > 0 {
			return a.Report(), nil
		}
		for _, event := range unvisited {
			if err := visit(event); err != nil {
				return model.Report{}, err
			}
		}
		unvisited = nil
	}
	for _, seq := range a.Erasures {
		notice, err := a.ErasureNotice(ctx, seq)
		if a.NoteErasure(&notice); a.Note(err) != nil {
			return model.Report{}, err
		}
	}
	if err := a.checkEventNotices(ctx, archived); err != nil {
		return model.Report{}, err
	}
	a.matchKeptCheckpoint()
	a.checkNoticesCovered()
	return a.Report(), nil
}

// checkEventNotices checks each notice, against its event's leaf if that is archived.
func (a *Audit) checkEventNotices(ctx context.Context, archived map[int64]tree.Hash) error {
	seqs, err := a.ListEventNotices(ctx)
	for i := 0; err == nil && i < len(seqs); i++ {
		err = a.CheckEventNotice(ctx, seqs[i], archived[seqs[i]])
	}
	return err
}

func (a *Audit) archivedSegment(ctx context.Context, first int64, isLast bool) error {
	if next := a.Tree.Size() + 1; first != next && !a.Broken {
		a.Fault(model.FileFault(a.ManifestName(next), "is missing: the next segment starts at event %d", first))
		a.Skip(first - 1)
	}
	manifest, err := a.Manifest(ctx, first)
	if err != nil {
		a.Broken = true
		return a.Note(err)
	}
	noticed, err := a.Segment(ctx, manifest)
	if err == nil && !noticed && !isLast {
		a.Fault(model.FileFault(a.PruneNoticeName(first), "is missing"))
	}
	return err
}

// matchKeptCheckpoint handles a kept checkpoint that lies past the segments. The
// archive alone can vouch for it only by holding the same one.
func (a *Audit) matchKeptCheckpoint() {
	at := slices.IndexFunc(a.due, func(c Checkpoint) bool { return c.Name == "" })
	if at < 0 {
		return
	}
	kept := a.due[at]
	if !slices.ContainsFunc(a.due, func(c Checkpoint) bool { return c.Name != "" && c.State == kept.State }) {
		a.Fault(kept.fault(fmt.Sprintf("states %d events, and the archive has neither all their records nor the same checkpoint; verify with the database", kept.Size)))
	}
}
