package segment

import (
	"context"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

const (
	erasuresFolder  = "erasures"
	eventsFolder    = "notices"
	noticeExtension = ".notice"
	prunedExtension = ".pruned"
)

// ErasureNotice keeps an erasure outside the database, where a restore cannot
// undo it.
type ErasureNotice struct {
	// Seq is the erasure event's.
	Seq      int64     `json:"seq"`
	ErasedAt time.Time `json:"erased_at"`
	Subjects []string  `json:"subjects"`
	// Cause is one of [Causes].
	Cause string `json:"cause"`
	// LateUntil is the end of the erasure's late window.
	LateUntil time.Time `json:"late_until"`
}

// Why keys were destroyed.
const (
	CauseErasure = "erasure"
	// CauseLoss gives up keys that were already lost.
	CauseLoss = "loss"
	// CauseExpiry is for keys whose period has ended, or that nothing needs any more.
	CauseExpiry = "expiry"
)

// Causes are those of the actions that destroy keys.
var Causes = map[string]string{model.ActionErased: CauseErasure, model.ActionLossAcknowledged: CauseLoss, model.ActionKeysExpired: CauseExpiry}

// Erasure returns the notice of an event that destroys keys, or nil for any other.
func (e *Event) Erasure() *ErasureNotice {
	facts := e.Facts
	if !facts.IsOwn() || Causes[facts.Action] == "" {
		return nil
	}
	notice := &ErasureNotice{Seq: e.Seq, ErasedAt: facts.Time.UTC(), Cause: Causes[facts.Action]}
	notice.LateUntil = gjson.Get(facts.Data, "late_until").Time().UTC()
	for _, target := range facts.Targets {
		notice.Subjects = append(notice.Subjects, strings.Clone(target.Subject))
	}
	return notice
}

// Kind implements [tree.Statement].
func (ErasureNotice) Kind() string { return "lethe erasure v1" }

// ErasureNoticeName names the notice of the erasure event seq.
func (f Files) ErasureNoticeName(seq int64) string {
	return f.numbered(erasuresFolder, seq, noticeExtension)
}

// listErasures returns the sequence numbers of the erasures that have a notice.
func (f Files) listErasures(ctx context.Context) ([]int64, error) {
	return f.listNumbered(ctx, erasuresFolder, noticeExtension)
}

// PutErasureNotice signs and stores a notice.
func (f Files) PutErasureNotice(ctx context.Context, signer *tree.Signer, notice ErasureNotice) error {
	notice.ErasedAt, notice.LateUntil = notice.ErasedAt.UTC(), notice.LateUntil.UTC()
	return f.putNote(ctx, f.ErasureNoticeName(notice.Seq), signer, notice)
}

// ErasureNotice reads the notice of the erasure event seq.
func (f Files) ErasureNotice(ctx context.Context, seq int64) (ErasureNotice, error) {
	return f.find(func(epoch Files) (notice ErasureNotice, last int64, err error) {
		name := epoch.ErasureNoticeName(seq)
		if _, err = epoch.openNote(ctx, name, &notice); err == nil && notice.Seq != seq {
			err = model.FileFault(name, "is the notice of event %d, under another's name", notice.Seq)
		}
		return notice, seq, err
	})
}

// Anchor is the data of a prune event: the range that left the database, and the
// manifest that accounts for it.
type Anchor struct {
	First          int64  `json:"first"`
	Last           int64  `json:"last"`
	Manifest       string `json:"manifest"`
	ManifestSHA256 string `json:"manifest_sha256"`
	// Earliest and Latest bound the events' times, in microseconds since 1970.
	Earliest int64 `json:"earliest"`
	Latest   int64 `json:"latest"`
}

// PruneNotice says that a prune was committed. By it, someone who has the
// archive alone tells a missing manifest from an unfinished prune.
type PruneNotice struct {
	// Seq is the prune event's.
	Seq int64 `json:"seq"`
	Anchor
}

// Kind implements [tree.Statement].
func (PruneNotice) Kind() string { return "lethe prune v1" }

// PruneNoticeName names the notice of the segment that starts at first.
func (f Files) PruneNoticeName(first int64) string {
	return f.numbered(segmentsFolder, first, prunedExtension)
}

// PutPruneNotice signs and stores a notice.
func (f Files) PutPruneNotice(ctx context.Context, signer *tree.Signer, notice PruneNotice) error {
	return f.putNote(ctx, f.PruneNoticeName(notice.First), signer, notice)
}

// PruneNotice reads the notice of the segment that starts at first.
func (f Files) PruneNotice(ctx context.Context, first int64) (PruneNotice, error) {
	return f.find(func(epoch Files) (notice PruneNotice, last int64, err error) {
		_, err = epoch.openNote(ctx, epoch.PruneNoticeName(first), &notice)
		return notice, notice.Seq, err
	})
}

// EventNotice keeps a copy of one of Lethe's own records outside the database.
type EventNotice struct {
	Seq    int64  `json:"seq"`
	Record string `json:"record"`
}

// Kind implements [tree.Statement].
func (EventNotice) Kind() string { return "lethe event v1" }

// EventNoticeName names the notice of the event seq.
func (f Files) EventNoticeName(seq int64) string {
	return f.numbered(eventsFolder, seq, noticeExtension)
}

// ListEventNotices returns the sequence numbers of the events that have a notice.
func (f Files) ListEventNotices(ctx context.Context) ([]int64, error) {
	return f.listNumbered(ctx, eventsFolder, noticeExtension)
}

// PutEventNotice signs and stores a notice.
func (f Files) PutEventNotice(ctx context.Context, signer *tree.Signer, notice EventNotice) error {
	return f.putNote(ctx, f.EventNoticeName(notice.Seq), signer, notice)
}

// NoticedEvent reads the event seq from its notice.
func (f Files) NoticedEvent(ctx context.Context, seq int64) (Event, error) {
	return f.find(func(epoch Files) (event Event, last int64, err error) {
		var notice EventNotice
		if _, err := epoch.openNote(ctx, epoch.EventNoticeName(seq), &notice); err != nil {
			return event, seq, err
		}
		if event, err = Derive(notice.Record, f.Origin.LogID, seq); err != nil {
			err = model.FileFault(epoch.EventNoticeName(seq), "is the notice of another event")
		}
		return event, seq, err
	})
}
