package forward

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe"
)

// TestResult is the outcome of [Forwarder.Test].
type TestResult struct {
	OK      bool   `json:"ok"`
	Failure string `json:"failure,omitempty"`
}

// Test sends a made-up event, with the action lethe.destination.test and the sequence number 0,
// and records the outcome. It works in every state, and moves no cursor. After a success, a
// failing destination is tried again at once.
func (f *Forwarder) Test(ctx context.Context, log *lethe.Log, name string) (TestResult, error) {
	_, r, w, err := f.open(ctx, log, name)
	if err != nil {
		return TestResult{}, err
	}
	to, err := f.receiverOf(r, w)
	if err != nil {
		return TestResult{}, err
	}
	defer to.close()
	event := lethe.StoredEvent{Action: "lethe.destination.test", Log: log.Name(), RecordedAt: f.store.Now().UTC()}
	event.JSON = fmt.Appendf(nil, `{"seq":0,"recorded_at":%q,"action":%q}`, event.RecordedAt.Format(time.RFC3339Nano), event.Action)
	result := TestResult{OK: true}
	err = to.send(ctx, []lethe.StoredEvent{event})
	if refused, ok := errors.AsType[*failure](err); ok {
		result = TestResult{Failure: refused.text}
	} else if err != nil {
		return TestResult{}, err
	}
	return result, log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		if result.OK {
			if err := f.retryAtOnce(ctx, tx, r); err != nil {
				return err
			}
		}
		return record(ctx, tx, "tested", r.Destination, result)
	})
}

// retryAtOnce leaves a row that has changed since it was read: it has been tried again, or will be.
func (f *Forwarder) retryAtOnce(ctx context.Context, tx *lethe.Tx, r row) error {
	read := r.mac
	if !f.isAsSaved(r) {
		return nil
	}
	r.RetryAt = time.Time{}
	r.mac = f.macOf(r)
	if err := saveProgress(ctx, tx, r, ` WHERE id = $13 AND mac = $14`, r.ID, read); !errors.Is(err, errOvertaken) {
		return err
	}
	return nil
}
