package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

const day = time.Duration(model.Day)

// dayExpires is when all of a day is older than the period.
func dayExpires(within time.Time, keep model.Period) time.Time {
	return within.UTC().Truncate(day).Add(day + time.Duration(keep))
}

// date gives the values that expire before their events the key of their day.
func (v *view) date(ctx context.Context, events []pendingEvent) (err error) {
	keep := v.head.retention().ContextKeep
	if keep == 0 {
		return nil
	}
	now, days := v.store.now(), map[string]seal.Owner{}
	for i := range events {
		event := &events[i]
		if event.dated = event.draft.Dated(); event.dated == nil {
			continue
		}
		at := event.draft.Happened()
		if at.IsZero() || at.After(now) {
			at = now
		}
		prefix := record.DayPrefix(at)
		if days[prefix].ID == "" {
			if days[prefix], err = v.ownerOfDay(ctx, prefix, !now.Before(dayExpires(at, keep))); err != nil {
				return err
			}
		}
		event.day = days[prefix]
	}
	return nil
}

// ownerOfDay gives a day that has expired a key that nobody keeps. While a hold stands it
// gets a real one, and the next prune finds out whether the hold covers it.
func (v *view) ownerOfDay(ctx context.Context, prefix string, expired bool) (seal.Owner, error) {
	if expired {
		if holds, err := v.q.Holds(ctx, v.number); err != nil || len(holds) == 0 {
			return seal.Owner{ID: record.ExpiredDay, Key: seal.NewKey()}, err
		}
	}
	return v.dayKey(ctx, prefix)
}

// dayKey makes a day's key only under the lock. Its id is unique, so that a key made after
// a restore cannot pass for one that was lost.
func (v *view) dayKey(ctx context.Context, prefix string) (seal.Owner, error) {
	v.scope.mu.Lock()
	owner := v.scope.days[prefix]
	v.scope.mu.Unlock()
	if owner.ID != "" {
		return owner, nil
	}
	ids, err := v.q.LiveKeysBetween(ctx, v.number, prefix, prefix+"~")
	if err != nil {
		return owner, err
	}
	keys, err := v.subjectKeys(ctx, ids)
	if err != nil {
		return owner, err
	}
	if at := slices.IndexFunc(ids, func(id string) bool { return keys[id].Key != nil }); at >= 0 {
		if owner = (seal.Owner{ID: ids[at], Key: keys[ids[at]].Key}); !v.private {
			v.scope.mu.Lock()
			defer v.scope.mu.Unlock()
			if v.scope.days == nil {
				v.scope.days = map[string]seal.Owner{}
			}
			v.scope.days[prefix] = owner
		}
		return owner, nil
	}
	if v.tx == nil {
		return owner, errStale
	}
	owner = seal.Owner{ID: prefix + v.store.newID()[18:], Key: seal.NewKey()}
	wrapped, err := v.store.masters.wrap(ctx, v.subjectSlot(owner.ID), owner.Key[:])
	if err != nil {
		return owner, err
	}
	return owner, v.tx.InsertKeys(ctx, v.number, []sqlstore.Key{{Purpose: seal.PurposeSubject, Subject: owner.ID, Wrapped: wrapped}})
}

// ExpireContext is the part of a prune that expires days. It leaves them to a prune that is under way.
func (l *Log) ExpireContext(ctx context.Context) (days int, err error) {
	v, err := l.read(ctx)
	if err != nil || v.head.ContextSeconds == 0 {
		return 0, err
	}
	unlock, err := l.tryLock(ctx, "prune")
	if errors.Is(err, sqlstore.ErrLocked) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer unlock()
	p := &pruning{now: l.store.now()}
	if p.view, _, err = l.readChecked(ctx); err == nil {
		err = p.untilSettled(ctx, p.expireDays)
	}
	return p.result.ExpiredDays, err
}

// expireDays destroys the keys of the days that are past the period.
func (p *pruning) expireDays(ctx context.Context) error {
	keep := p.head.retention().ContextKeep
	if keep == 0 {
		return nil
	}
	from, before := record.DatedRange()
	ids, err := p.q.LiveKeysBetween(ctx, p.number, from, before)
	ids = slices.DeleteFunc(ids, func(id string) bool {
		start, ok := record.DayOf(id)
		return !ok || !p.isOld(dayExpires(start, keep))
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	held, err := p.heldSubjects(ctx)
	if err != nil {
		return err
	}
	due := len(ids)
	if ids, err = p.daysNotHeld(ctx, ids, held, 1); len(ids) < due {
		p.result.Kept = "a hold keeps the context of some days"
	}
	if err == nil && len(ids) > 0 && !p.DryRun {
		err = p.expireUnderLock(ctx, held, func(t *logTx) (err error) {
			if ids, err = t.daysNotHeld(ctx, ids, held, p.head.Size+1); err != nil {
				return err
			}
			return t.expireKeys(ctx, ids)
		})
	}
	if err == nil {
		p.result.ExpiredDays += len(ids)
	}
	return err
}

// daysNotHeld leaves out the days that own a value in a held person's events, from one on.
func (v *view) daysNotHeld(ctx context.Context, ids []string, held heldBy, first int64) ([]string, error) {
	if held.coversLog() {
		return nil, nil
	}
	if len(held) == 0 {
		return ids, nil
	}
	err := v.eachCandidate(ctx, query.Person(held.subjects()), first, v.head.Size, func(event *segment.Event) bool {
		if held.covers(event) {
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == event.Facts.Dated })
		}
		return len(ids) > 0
	})
	return ids, err
}
