package forward

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lethe/lethe"
)

// disclosureInterval is the least time between two records that personal values went out.
const disclosureInterval = time.Hour

// beforeDisclosure comes before a request, so that nothing personal is sent unrecorded, or after
// its erasure. The record holds nothing sealed, so sending that, to any destination, causes no other.
func (t *turn) beforeDisclosure(ctx context.Context) error {
	first := slices.IndexFunc(t.batch, func(event lethe.StoredEvent) bool { return event.Unsealed })
	if first < 0 {
		return nil
	}
	if now := t.store.Now(); now.Sub(t.disclosedAt) >= disclosureInterval {
		if err := t.note(ctx, "disclosed", noted{First: t.batch[first].Seq}, func() { t.disclosedAt = now }); err != nil {
			return err
		}
	}
	info, err := t.log.Info(ctx)
	if err != nil || info.Events == t.current {
		return err
	}
	if found, err := t.has(ctx, "action:lethe.erased,lethe.keys_expired", t.current); found || err != nil {
		return cmp.Or(err, errOvertaken)
	}
	t.current = info.Events
	return nil
}
