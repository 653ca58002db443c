package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// expiredAtOnce is the most segments that one event expires. They are fewer if they name
// many people, whose keys go under the head lock.
const expiredAtOnce = 16

// expiryData is the data of the event that expires a start of the archive.
type expiryData struct {
	First   int64        `json:"first"`
	Through int64        `json:"through"`
	Keep    model.Period `json:"archive_keep"`
}

// untilSettled runs a step again, on the log as it is now, for as long as it is overtaken.
func (p *pruning) untilSettled(ctx context.Context, step func(context.Context) error) error {
	err := step(ctx)
	for errors.Is(err, errOvertaken) {
		if err = p.reread(ctx); err == nil {
			err = step(ctx)
		}
	}
	return err
}

func (p *pruning) reread(ctx context.Context) error {
	v, err := p.read(ctx)
	if err == nil {
		p.view = v
	}
	return err
}

// expireArchive destroys the segments that are past the archive's period.
func (p *pruning) expireArchive(ctx context.Context) error {
	if err := p.untilSettled(ctx, p.expireSegments); err != nil || p.DryRun || p.head.Expired == 0 {
		return err
	}
	// No file goes before the archive has the notice that excuses it.
	if err := p.sendNotices(ctx); err != nil {
		return err
	}
	err := p.deleteExpired(ctx)
	if errors.Is(err, archive.ErrLocked) {
		p.result.Kept = "Object Lock keeps files whose events have expired; a later prune deletes them"
		p.isOld(p.now.Add(day))
		return nil
	}
	return err
}

// isOld reports whether something that expires at a time has, and notes the time otherwise.
func (p *pruning) isOld(expires time.Time) bool {
	if p.now.Before(expires) && (p.expiresAt.IsZero() || expires.Before(p.expiresAt)) {
		p.expiresAt = expires
	}
	return !p.now.Before(expires)
}

// expireUnderLock runs work unless the policy or the holds have changed since they were read.
func (p *pruning) expireUnderLock(ctx context.Context, held heldBy, work func(*logTx) error) error {
	err := p.change(ctx, func(t *logTx) error {
		now, err := t.checkedHeld(ctx)
		if err != nil {
			return err
		}
		if t.head.retention() != p.head.retention() || now.coversLog() || !slices.Equal(now.subjects(), held.subjects()) {
			return errOvertaken
		}
		return work(t)
	})
	if err != nil {
		return err
	}
	// If the keys' notice or the scrub fails, the erasure is pending, and any process finishes it.
	_ = p.finishErasures(ctx)
	return p.reread(ctx)
}

func (t *logTx) expireKeys(ctx context.Context, ids []string) error {
	return t.endByID(ctx, model.ActionKeysExpired, ids)
}

func (p *pruning) expireSegments(ctx context.Context) error {
	// Each round has a newer head, and so perhaps another policy.
	for done := p.head.Expired; p.head.retention().ArchiveKeep != 0; {
		held, err := p.heldSubjects(ctx)
		if err != nil {
			return err
		}
		through, named, err := p.planExpiry(ctx, done, held)
		if err != nil || through == done {
			return err
		}
		var unneeded []string
		if !p.DryRun {
			if unneeded, err = p.commitExpiry(ctx, expiryData{done + 1, through, p.head.retention().ArchiveKeep}, named, held); err != nil {
				return err
			}
		}
		p.result.Expired, p.result.ExpiredSubjects, done = p.result.Expired+through-done, p.result.ExpiredSubjects+len(unneeded), through
	}
	return nil
}

// planExpiry returns the last event of the next segments that may expire, and the subjects
// that they name. It stores their leaves.
func (p *pruning) planExpiry(ctx context.Context, after int64, held heldBy) (through int64, named map[string]bool, err error) {
	through, named = after, map[string]bool{}
	for count := 0; count < expiredAtOnce && len(named) < maxEnded; count++ {
		manifest, err := p.nextToExpire(ctx, through, held)
		if manifest == nil {
			return through, named, err
		}
		if !p.DryRun {
			if err := p.keepLeaves(ctx, manifest, named); err != nil {
				return after, nil, err
			}
		}
		through = manifest.Last
	}
	return through, named, nil
}

// nextToExpire returns the segment after an event, unless it has to stay. A dry run also
// looks at those that it would have made.
func (p *pruning) nextToExpire(ctx context.Context, after int64, held heldBy) (manifest *segment.Manifest, err error) {
	if at := slices.IndexFunc(p.planned, func(m *segment.Manifest) bool { return m.First == after+1 }); at >= 0 {
		manifest = p.planned[at]
	} else if after < p.head.Pruned {
		manifest, err = p.manifestFor(ctx, after+1)
	}
	if manifest == nil || err != nil || !p.isOld(segmentExpires(manifest, p.head.retention().ArchiveKeep)) {
		return nil, err
	}
	if isHeld, err := p.holdCovers(ctx, held, manifest.First, manifest.Last); err != nil {
		return nil, err
	} else if isHeld {
		p.result.Kept = "a hold keeps old segments"
		return nil, nil
	}
	// The prune of a dry run's last segment would make a snapshot.
	if limit, err := p.expiryLimit(ctx); err != nil {
		return nil, err
	} else if manifest.Last > limit && len(p.planned) == 0 {
		p.result.Kept = "old segments stay until a later prune makes a snapshot of every projection"
		return nil, nil
	}
	if _, canDelete := p.store.archive.(archive.Deleter); !canDelete {
		return nil, errors.New("this archive cannot delete, so nothing can expire")
	}
	return manifest, nil
}

// segmentExpires is when all of a segment is older than the period. A time in the future
// does not make an event younger than its prune.
func segmentExpires(manifest *segment.Manifest, keep model.Period) time.Time {
	return time.UnixMicro(min(manifest.Latest, manifest.PrunedAt.UnixMicro())).Add(time.Duration(keep))
}

func latestOf(events []segment.Event) int64 {
	latest := int64(math.MinInt64)
	for i := range events {
		latest = max(latest, events[i].Facts.When(events[i].RecordedAt).UnixMicro())
	}
	return latest
}

// keepLeaves checks a segment, stores its leaves, and adds the subjects that it names.
func (p *pruning) keepLeaves(ctx context.Context, manifest *segment.Manifest, named map[string]bool) error {
	events, err := p.files.Check(ctx, manifest)
	if err != nil {
		return fmt.Errorf("nothing expires while a segment cannot be checked: %w", err)
	}
	for i := range events {
		for _, subject := range events[i].Facts.Subjects {
			if !named[subject] {
				named[strings.Clone(subject)] = true
			}
		}
	}
	return manifest.PutLeaves(ctx, events)
}

// expiryLimit is the last event that no projection needs: for a rebuild, or to catch up.
func (v *view) expiryLimit(ctx context.Context) (int64, error) {
	followers, err := v.followers(ctx)
	if err != nil || len(followers) == 0 {
		return v.head.Pruned, err
	}
	manifest, err := v.newestSnapshot(ctx)
	covered := manifest != nil
	limit, start := v.head.Pruned, v.head.Pruned
	for _, f := range followers {
		limit, start = min(limit, f.cursor.Seq), min(start, f.cursor.Since)
		covered = covered && (f.cursor.Since >= manifest.Last || manifest.Snapshot.Projections[f.Name] == f.Version && f.cursor.Distrusted < manifest.Last)
	}
	if covered {
		start = max(start, manifest.Last)
	}
	return min(limit, start), err
}

// commitExpiry appends the event, and destroys the keys of those who appear nowhere else.
func (p *pruning) commitExpiry(ctx context.Context, data expiryData, named map[string]bool, held heldBy) (unneeded []string, err error) {
	// An event is read from its notice once it has expired, and the inbox may name someone.
	if err := errors.Join(p.finishErasures(ctx), p.sendNotices(ctx), p.drain(ctx)); err != nil {
		return nil, err
	}
	if unneeded, err = p.notNamedFrom(ctx, slices.Sorted(maps.Keys(named)), data.Through+1); err != nil {
		return nil, err
	}
	searched := p.head.Size
	err = p.expireUnderLock(ctx, held, func(t *logTx) (err error) {
		if limit, err := t.expiryLimit(ctx); err != nil || limit < data.Through {
			return cmp.Or(err, errOvertaken)
		}
		if unneeded, err = t.stillUnneeded(ctx, unneeded, searched+1); err != nil {
			return err
		}
		if err := t.setExpired(ctx, data); err != nil {
			return err
		}
		return t.expireKeys(ctx, unneeded)
	})
	return unneeded, err
}

func (t *logTx) setExpired(ctx context.Context, data expiryData) error {
	t.next.Expired, t.next.Token = data.Through, newToken()
	_, err := t.appendOwn(ctx, ownEvent[expiryData]{Action: model.ActionExpired, Data: data})
	return err
}
