package segment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

const maxFaults = 100

// Audit follows a history from its first event, and compares it with every
// checkpoint on the way. It serves the archive alone, and the whole store.
type Audit struct {
	Files
	// Tree is the history so far.
	Tree tree.Frontier
	// Broken is set once a fault has made Tree's hashes meaningless. Mismatches
	// that only follow from that fault are not reported.
	Broken bool
	// OnNode, if set, sees each node that the history completes.
	OnNode func(tree.NodeID, tree.Hash)
	// OnEvent, if set, sees each archived event that is sound.
	OnEvent func(*Event)
	// Segments are the first events of the segments that the archive has a
	// manifest or a prune notice of, and Erasures those with an erasure notice.
	Segments, Erasures []int64

	report model.Report
	// due are the checkpoints that Tree has not reached yet, largest first. One
	// with no name was kept by the caller.
	due []Checkpoint
	// newest is the size of the archive's newest checkpoint.
	newest int64
}

// NewAudit lists the log's files. Whatever they say was committed before it
// returned, so a database read afterwards must hold it all. Checkpoints of fewer
// events than from are left out.
func NewAudit(ctx context.Context, files Files, kept []byte, from int64) (*Audit, error) {
	a := &Audit{Files: files, report: model.Report{Faults: []model.Fault{}}}
	manifests, err := files.listNumbered(ctx, segmentsFolder, manifestExtension)
	if err != nil {
		return nil, err
	}
	pruned, err := files.listNumbered(ctx, segmentsFolder, prunedExtension)
	if err != nil {
		return nil, err
	}
	a.Segments = slices.Compact(slices.Sorted(slices.Values(append(manifests, pruned...))))
	if a.Erasures, err = files.ListErasures(ctx); err != nil {
		return nil, err
	}
	for checkpoint, err := range files.listCheckpoints(ctx) {
		if err != nil {
			return nil, err
		}
		if checkpoint.Size < from && len(a.due) > 0 {
			break
		}
		if checkpoint.State, err = files.readCheckpoint(ctx, checkpoint.Size); err == nil {
			a.due = append(a.due, checkpoint)
		} else if err := a.Note(err); err != nil {
			return nil, err
		}
	}
	if len(a.due) > 0 {
		a.newest = a.due[0].Size
	}
	a.report.Checkpoints = len(a.due)
	if kept != nil {
		if state, err := files.OpenCheckpoint(kept); err != nil {
			a.Fault(model.EventFault(0, "the checkpoint given is no good: %v", err))
		} else {
			a.due = append(a.due, Checkpoint{State: state})
			slices.SortStableFunc(a.due, func(x, y Checkpoint) int { return cmp.Compare(y.Size, x.Size) })
		}
	}
	a.compareDue()
	return a, nil
}

// Fault records a fault.
func (a *Audit) Fault(fault *model.Fault) {
	if len(a.report.Faults) < maxFaults && !slices.Contains(a.report.Faults, *fault) {
		a.report.Faults = append(a.report.Faults, *fault)
	}
}

// Note records err if it is a fault, and returns any other error.
func (a *Audit) Note(err error) error {
	if fault, ok := errors.AsType[*model.Fault](err); ok {
		a.Fault(fault)
		return nil
	}
	return err
}

// Full reports that more faults would not be kept.
func (a *Audit) Full() bool { return len(a.report.Faults) == maxFaults }

// Report returns what was found.
func (a *Audit) Report() model.Report {
	a.report.OK = len(a.report.Faults) == 0
	return a.report
}

// Append adds the next event to the history.
func (a *Audit) Append(leaf tree.Hash) {
	a.Tree.Append(leaf, a.OnNode)
	a.report.Events++
	a.compareDue()
}

func (c Checkpoint) fault(problem string) *model.Fault {
	if c.Name == "" {
		return model.EventFault(0, "the checkpoint given %s", problem)
	}
	return model.FileFault(c.Name, "%s", problem)
}

func (a *Audit) compareDue() {
	for len(a.due) > 0 && a.due[len(a.due)-1].Size <= a.Tree.Size() {
		checkpoint := a.due[len(a.due)-1]
		a.due = a.due[:len(a.due)-1]
		if !a.Broken && checkpoint.Size == a.Tree.Size() && checkpoint.Root != a.Tree.Root() {
			a.Fault(checkpoint.fault(fmt.Sprintf("states another history: one of events 1 to %d was changed or replaced", checkpoint.Size)))
			a.Broken = true
		}
	}
}

// EndOfLog reports checkpoints that state more events than the log has.
func (a *Audit) EndOfLog() {
	if size := a.Tree.Size(); len(a.due) > 0 {
		fault := a.due[0].fault(fmt.Sprintf("states %d events, but event %d and all after it are missing from the database", a.due[0].Size, size+1))
		fault.Seq = size + 1
		a.Fault(fault)
	}
	a.checkNoticesCovered()
}

// checkNoticesCovered uses that a notice is written only after a checkpoint that
// covers its event.
func (a *Audit) checkNoticesCovered() {
	if last := len(a.Erasures) - 1; last >= 0 && a.Erasures[last] > a.newest && len(a.report.Faults) == 0 {
		a.Fault(model.FileFault(a.ErasureNoticeName(a.Erasures[last]), "the checkpoint that came before it is missing"))
	}
}

// Segment adds a segment to the history, and reports whether it has a prune notice.
func (a *Audit) Segment(ctx context.Context, manifest *Manifest) (noticed bool, err error) {
	start, end, err := manifest.Frontiers()
	if err != nil {
		a.Skip(manifest.Last)
		return false, a.Note(err)
	}
	if !a.Broken && !start.Equal(a.Tree) {
		a.Fault(model.FileFault(manifest.name, "does not follow on from the segment before it"))
	}
	a.Tree, a.Broken = start, false
	events, err := a.Check(ctx, manifest)
	if err != nil {
		if err := a.Note(err); err != nil {
			return false, err
		}
		a.Tree = end // signed, so what follows can still be checked
		a.compareDue()
	}
	for i := range events {
		if err == nil {
			a.Append(events[i].Leaf)
		}
		if a.OnEvent != nil {
			a.OnEvent(&events[i])
		}
	}
	a.report.Archived, a.report.Segments = a.report.Events, a.report.Segments+1

	notice, err := a.PruneNotice(ctx, manifest.First)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil && notice.Anchor != manifest.Anchor() {
		a.Fault(model.FileFault(manifest.name, "is not the manifest that its prune notice names"))
	}
	return true, a.Note(err)
}

// Resume passes over a start of the history that an earlier audit has checked.
func (a *Audit) Resume(start tree.Frontier) {
	a.Tree = start
	a.compareDue()
}

// Skip passes over events that cannot be read, up to last.
func (a *Audit) Skip(last int64) {
	a.Tree, a.Broken = tree.Unknown(last), true
	a.compareDue()
}

// VerifyArchive checks a log's files with its public key alone.
func VerifyArchive(ctx context.Context, files archive.Archive, options model.VerifyOptions) (model.Report, error) {
	verifier, err := tree.NewVerifier(options.PublicKey)
	if err != nil {
		return model.Report{}, err
	}
	a, err := NewAudit(ctx, Files{files, verifier}, options.Checkpoint, 0)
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
	archived := map[int64]tree.Hash{}
	a.OnEvent = func(event *Event) {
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
	}
	for _, seq := range a.Erasures {
		if _, err := a.ErasureNotice(ctx, seq); a.Note(err) != nil {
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

// CheckEventNotice reads an event's notice, and compares it with a leaf that is not zero.
func (a *Audit) CheckEventNotice(ctx context.Context, seq int64, leaf tree.Hash) error {
	event, err := a.NoticedEvent(ctx, seq)
	if err == nil && leaf != (tree.Hash{}) && event.Leaf != leaf {
		err = model.FileFault(a.EventNoticeName(seq), "is of another history")
	}
	return a.Note(err)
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
