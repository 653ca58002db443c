package segment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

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
	// OnExpired, if set, is told of each segment that has expired. Of its events, OnEvent
	// then sees those that have a notice.
	OnExpired func(*Manifest)
	// Segments are the first events of the segments that the archive has a
	// manifest or a prune notice of, and Erasures those with an erasure notice.
	Segments, Erasures []int64

	report model.Report
	// due are the checkpoints that Tree has not reached yet, largest first. One
	// with no name was kept by the caller.
	due []Checkpoint
	// newest is the size of the archive's newest checkpoint.
	newest int64
	// noticed are the events that have a notice. They are read when a segment needs them.
	noticed []Event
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
	if a.Erasures, err = files.listErasures(ctx); err != nil {
		return nil, err
	}
	if err := a.listDue(ctx, from); err != nil {
		return nil, err
	}
	if kept != nil {
		if state, err := files.OpenKept(kept); err != nil {
			a.Fault(model.EventFault(0, "the checkpoint given is no good: %v", err))
		} else {
			a.due = append(a.due, Checkpoint{State: state})
		}
	}
	slices.SortStableFunc(a.due, func(x, y Checkpoint) int { return cmp.Compare(y.Size, x.Size) })
	a.compareDue()
	return a, nil
}

// listDue reads the checkpoints of today's history, and what each epoch's note states of it.
func (a *Audit) listDue(ctx context.Context, from int64) error {
	published := false
	for epoch, end := range a.epochs() {
		number := epoch.Origin.Epoch
		stated := int64(MaxLogSize)
		if number < a.Origin.Epoch {
			next := a.Earlier[number-1].Next
			if stated = max(next.Size, next.LostThrough); next.Size <= a.End(number+1) {
				a.due = append(a.due, Checkpoint{Size: next.Size, Root: tree.Hash(next.Root), Name: epochName(a.Origin.LogID, number+1)})
			}
		}
		for checkpoint, err := range epoch.listCheckpoints(ctx) {
			if published = published || number == a.Origin.Epoch; err != nil {
				return err
			}
			if checkpoint.Size < from && a.report.Checkpoints > 0 {
				break
			}
			checkpoint.State, err = epoch.readCheckpoint(ctx, checkpoint.Size)
			if err == nil && checkpoint.Size > stated {
				err = model.FileFault(checkpoint.Name, "states events after the end of its epoch, so the history has forked")
			}
			if err == nil && checkpoint.Size <= end {
				a.due, a.newest = append(a.due, checkpoint), max(a.newest, checkpoint.Size)
				a.report.Checkpoints++
			} else if err := a.Note(err); err != nil {
				return err
			}
		}
	}
	if a.report.Losses = a.Losses(); !published {
		return nil // a new epoch's note goes out with its first checkpoint
	}
	return a.Note(a.checkEpochs(ctx))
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

// NoteErasure lists the subjects of an acknowledged loss in the report.
func (a *Audit) NoteErasure(notice *ErasureNotice) {
	if notice.Cause == CauseLoss {
		a.report.LostKeys = append(a.report.LostKeys, notice.Subjects...)
	}
}

// NoteExpired notes in the report that the events up to one have expired, whether or not
// their files have gone yet.
func (a *Audit) NoteExpired(through int64) { a.report.Expired = max(a.report.Expired, through) }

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
	leaves, events, err := a.readSegment(ctx, manifest)
	if err != nil {
		if err := a.Note(err); err != nil {
			return false, err
		}
		a.Tree = end // signed, so what follows can still be checked
		a.compareDue()
	}
	for _, leaf := range leaves {
		a.Append(leaf)
	}
	for i := 0; a.OnEvent != nil && i < len(events); i++ {
		a.OnEvent(&events[i])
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

// readSegment returns a segment's leaves if it is sound, and the events that can be read.
func (a *Audit) readSegment(ctx context.Context, manifest *Manifest) (leaves []tree.Hash, events []Event, err error) {
	if manifest.Last > ExpiredThrough(a.noticed) {
		if events, err = a.Check(ctx, manifest); err == nil {
			for i := range events {
				leaves = append(leaves, events[i].Leaf)
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return leaves, events, err
		}
		// Only a signed notice excuses a missing file, and it is written before any goes.
		noticed, unread := readEach(ctx, a.ListEventNotices, a.NoticedEvent)
		if unread != nil || manifest.Last > ExpiredThrough(noticed) {
			return nil, events, cmp.Or(unread, err)
		}
		a.noticed, events = noticed, nil
	}
	if a.NoteExpired(manifest.Last); a.OnExpired != nil {
		a.OnExpired(manifest)
	}
	if leaves, err = manifest.Leaves(ctx); err != nil {
		return nil, nil, err
	}
	for _, event := range a.noticed {
		if at := event.Seq - manifest.First; 0 <= at && at < int64(len(leaves)) {
			if events = append(events, event); event.Leaf != leaves[at] {
				a.Fault(model.FileFault(a.EventNoticeName(event.Seq), "is of another history"))
			}
		}
	}
	return leaves, events, nil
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

// CheckEventNotice reads an event's notice, and compares it with a leaf that is not zero.
func (a *Audit) CheckEventNotice(ctx context.Context, seq int64, leaf tree.Hash) error {
	event, err := a.NoticedEvent(ctx, seq)
	if err == nil && leaf != (tree.Hash{}) && event.Leaf != leaf {
		err = model.FileFault(a.EventNoticeName(seq), "is of another history")
	}
	return a.Note(err)
}
