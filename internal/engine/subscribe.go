package engine

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/sqlstore"
)

const (
	// A subscription's cursor is stored when it has nothing to do, and otherwise
	// after so many events or so long.
	saveEvery    = 256
	saveInterval = time.Second
	// takeOverInterval is how often a subscriber tries a subscription that is taken.
	takeOverInterval = 250 * time.Millisecond
)

// subscription is a cursor that is being followed.
type subscription struct {
	log  *Log
	name string
	// handled is the last event dealt with, and unsaved counts those since saved.
	handled, saved int64
	// epoch is that in which handled was reached.
	epoch   int64
	unsaved int
	savedAt time.Time
}

func (s *subscription) save(ctx context.Context) error {
	if s.handled == s.saved {
		return nil
	}
	// A database that has been restored must not get a cursor in the events that it lacks.
	v, err := s.log.read(ctx)
	if err != nil {
		return err
	}
	s.handled = min(s.handled, v.files.End(s.epoch))
	row := sqlstore.SubscriptionRow{Name: s.name, Seq: s.handled}
	row.MAC = s.log.subscriptionMAC(row)
	err = s.log.store.write(ctx, func(tx *sqlstore.Tx) error { return tx.SaveSubscriptionRow(ctx, s.log.number, row) })
	if err == nil {
		s.saved, s.unsaved, s.savedAt = s.handled, 0, time.Now()
	}
	return err
}

func (l *Log) subscriptionMAC(row sqlstore.SubscriptionRow) []byte {
	secret := l.store.DeriveKey("subscription rows")
	mac := hmac.New(sha256.New, secret[:])
	_, _ = fmt.Fprintf(mac, "%s %x %d", l.id, row.Name, row.Seq)
	return mac.Sum(nil)
}

// subscribedTo returns a subscription's cursor. One that was moved would pass over events unseen.
func (l *Log) subscribedTo(ctx context.Context, name string) (int64, error) {
	rows, err := l.store.db.SubscriptionRows(ctx, l.number)
	at := slices.IndexFunc(rows, func(row sqlstore.SubscriptionRow) bool { return row.Name == name })
	if err != nil || at < 0 {
		return 0, err
	}
	if !hmac.Equal(rows[at].MAC, l.subscriptionMAC(rows[at])) {
		return 0, fmt.Errorf("%w: the cursor of subscription %s was changed outside Lethe; %s", model.ErrDamaged, name, mendSubscription)
	}
	return rows[at].Seq, nil
}

const mendSubscription = "restore its row of lethe_subscriptions from a backup, or delete the row to be given every event again"

func (c *checkup) checkSubscriptions(ctx context.Context) error {
	rows, err := c.q.SubscriptionRows(ctx, c.number)
	for _, row := range rows {
		if !hmac.Equal(row.MAC, c.subscriptionMAC(row)) {
			c.find(model.SeverityCritical, "subscription_changed", mendSubscription, "the cursor of subscription %.64q was changed outside Lethe", row.Name)
		}
	}
	return err
}

// Subscribe follows the log from a durable cursor.
func (l *Log) Subscribe(ctx context.Context, name, text string, handle func(context.Context, model.StoredEvent) error) error {
	parsed, err := query.Parse(text, l.store.now())
	if err = cmp.Or(checkName("subscription", name), err); err != nil {
		return err
	}
	if l.store.readOnly {
		return model.ErrReadOnly
	}
	unlock, err := l.store.awaitLock(ctx, fmt.Sprintf("subscription-%d-%s", l.number, name))
	if err != nil {
		return err
	}
	defer unlock()
	s := &subscription{log: l, name: name, savedAt: time.Now()}
	if s.saved, err = l.subscribedTo(ctx, name); err == nil {
		err = l.drain(ctx)
	}
	if err != nil {
		return err
	}
	s.handled = s.saved
	err = s.follow(ctx, parsed, handle)
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	return cmp.Or(err, s.save(steady)) // after an error too; if it fails, events are repeated
}

func (s *subscription) follow(ctx context.Context, parsed *query.Query, handle func(context.Context, model.StoredEvent) error) error {
	var failure error
	var search *search
	search = s.log.newSearch(parsed, model.Query{Follow: true}, func(event model.StoredEvent, err error) bool {
		if failure = cmp.Or(err, ctx.Err()); failure == nil {
			failure = handle(ctx, event)
		}
		if failure != nil {
			return false
		}
		if s.handled, s.epoch, s.unsaved = event.Seq, search.positionEpoch, s.unsaved+1; s.unsaved >= saveEvery || time.Since(s.savedAt) > saveInterval {
			failure = s.save(ctx)
		}
		return failure == nil
	})
	search.position = s.saved
	search.idle = func(position int64) error {
		// Events that did not match are worth a write only once there are many.
		if s.unsaved == 0 && position-s.saved < index.BlockSize {
			return nil
		}
		s.handled, s.epoch = position, search.positionEpoch
		return s.save(ctx)
	}
	err := search.run(ctx)
	return cmp.Or(failure, ctx.Err(), err)
}
