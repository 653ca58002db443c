package forward

import (
	"context"
	"sync"
	"time"

	"github.com/lethe/lethe"
)

const (
	// pollInterval is how often the store is asked for destinations that have work, and
	// pollAfterFailure how often while it does not answer.
	pollInterval     = 500 * time.Millisecond
	pollAfterFailure = 10 * time.Second
)

// isFree holds for a destination that may be sent to at the time $1. A lease that
// ends over an hour later is no sender's: the row was changed, or a clock was far ahead.
const isFree = ` state = 'active' AND retry_at <= $1 AND (held_until <= $1 OR held_until > $1 + 3600000000)`

// Run sends events until ctx ends, and returns once every cursor is stored. While there is
// nothing to send, it makes two queries a second however many logs there are.
func (f *Forwarder) Run(ctx context.Context) {
	var running senders
	defer running.Wait()
	for {
		wait := pollInterval
		if err := f.startDue(ctx, &running); err != nil && ctx.Err() == nil {
			f.options.Logger.Error("forwarding cannot read the store", "error", err.Error())
			wait = pollAfterFailure
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// Round gives each destination that is due one turn, of up to about ten seconds, and waits
// for all. A destination's failure is in its [Destination.LastFailure], and is no error here.
func (f *Forwarder) Round(ctx context.Context) error {
	var running senders
	defer running.Wait()
	return f.startDue(ctx, &running)
}

// senders are the turns under way in a process.
type senders struct {
	sync.WaitGroup
	ids sync.Map
}

func (f *Forwarder) startDue(ctx context.Context, running *senders) error {
	type due struct{ id, log string }
	all, err := queryAll(ctx, f.store.DB(), func(source lethe.Row) (d due, err error) {
		err = source.Scan(&d.id, &d.log)
		return d, err
	}, `SELECT d.id, l.name`+withHeads+` AND h.size > d.sent AND`+isFree, f.store.Now().UnixMicro())
	if err != nil {
		return err
	}
	for _, d := range all {
		if _, isRunning := running.ids.LoadOrStore(d.id, true); isRunning {
			continue
		}
		running.Go(func() {
			defer running.ids.Delete(d.id)
			if err := f.takeTurn(ctx, d.id, d.log); err != nil && ctx.Err() == nil {
				f.options.Logger.Warn("forwarding failed", "log", d.log, "destination", d.id, "error", err.Error())
			}
		})
	}
	return nil
}
