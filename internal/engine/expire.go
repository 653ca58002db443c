package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// expiredAtOnce is the most segments that one event expires, which bounds the subjects
// held in memory.
const expiredAtOnce = 16

// expiryData is the data of the event that expires a start of the archive.
type expiryData struct {
	First   int64        `json:"first"`
	Through int64        `json:"through"`
	Keep    model.Period `json:"archive_keep"`
}

// expire destroys what is past the archive's period, or the context's.
func (p *pruning) expire(ctx context.Context) error {
	for _, step := range []func(context.Context) error{p.expireDays, p.expireSegments} {
		err := step(ctx)
		for errors.Is(err, errOvertaken) {
			if p.view, err = p.read(ctx); err == nil {
				err = step(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	if p.DryRun || p.head.Expired == 0 {
		return nil
	}
	// No file goes before the archive has the notice that excuses it.
	if err := p.sendNotices(ctx); err != nil {
		return err
	}
	err := p.deleteExpired(ctx, p.head.Expired, true)
	if errors.Is(err, archive.ErrLocked) {
		p.result.Kept, p.expiresAt, err = "Object Lock keeps files whose events have expired; a later prune deletes them", p.now.Add(day), nil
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
		now, err := t.heldSubjects(ctx)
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
	if p.view, err = p.read(ctx); err != nil {
		return err
	}
	return p.finishErasures(ctx)
}

func (t *logTx) expireKeys(ctx context.Context, ids []string) error {
	return t.endByID(ctx, model.ActionKeysExpired, ids)
}

func (p *pruning) expireSegments(ctx context.Context) error {
	keep := p.head.retention().ArchiveKeep
	if keep == 0 {
		return nil
	}
	for done := p.head.Expired; ; {
		held, err := p.heldSubjects(ctx)
		if err != nil {
			return err
		}
		through, named, err := p.planExpiry(ctx, done, keep, held)
		if err != nil || through == done {
			return err
		}
		var unneeded []string
		if !p.DryRun {
			if unneeded, err = p.commitExpiry(ctx, expiryData{done + 1, through, keep}, named, held); err != nil {
				return err
			}
		}
		p.result.Expired, p.result.ExpiredSubjects, done = p.result.Expired+through-done, p.result.ExpiredSubjects+len(unneeded), through
	}
}

// planExpiry returns the last event of the next segments that may expire, and the subjects
// that they name. It stores their leaves.
func (p *pruning) planExpiry(ctx context.Context, after int64, keep model.Period, held heldBy) (through int64, named map[string]bool, err error) {
	prunes, err := p.prunes(ctx)
	if err != nil {
		return after, nil, err
	}
	limit, err := p.expiryLimit(ctx)
	through, named, prunes = after, map[string]bool{}, prunes[pruneOf(prunes, after+1):]
	for i := 0; err == nil && i < min(len(prunes), expiredAtOnce); i++ {
		var manifest *segment.Manifest
		if manifest, err = p.manifest(ctx, prunes[i].Anchor); err != nil {
			break
		}
		// A time in the future does not make an event younger than its prune.
		newest := time.UnixMicro(min(manifest.Latest, manifest.PrunedAt.UnixMicro()))
		if !p.isOld(newest.Add(time.Duration(keep))) {
			break
		}
		if manifest.Last > limit {
			p.result.Kept = "old segments stay until a later prune makes a snapshot of every projection"
			break
		}
		var events []segment.Event
		if events, err = p.files.Check(ctx, manifest); err != nil {
			break
		}
		for j := range events {
			// A hold's own event has a notice, and need not stay.
			if held.coversLog() || !events[j].Facts.IsOwn() && held.covers(&events[j]) {
				p.result.Kept = "a hold keeps old segments"
				return through, named, nil
			}
		}
		for j := range events {
			for _, subject := range events[j].Facts.Subjects {
				if !named[subject] && held[subject] == nil {
					named[strings.Clone(subject)] = true
				}
			}
		}
		if through = manifest.Last; !p.DryRun {
			err = p.keepLeaves(ctx, manifest, events)
		}
	}
	return through, named, err
}

func (p *pruning) keepLeaves(ctx context.Context, manifest *segment.Manifest, events []segment.Event) error {
	if _, canDelete := p.store.archive.(archive.Deleter); !canDelete {
		return errors.New("this archive cannot delete, so nothing can expire")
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
	// An event is read from its notice once it has expired.
	if err := errors.Join(p.finishErasures(ctx), p.sendNotices(ctx)); err != nil {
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
	_, err := appendOwn(ctx, t, ownEvent[expiryData]{Action: model.ActionExpired, Data: data})
	return err
}
