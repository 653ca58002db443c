package forward

import (
	"context"
	"errors"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/appdb"
)

func rowsOf(ctx context.Context, db appdb.Tx, logID string) ([]row, error) {
	return queryAll(ctx, db, scanRow, `SELECT `+columns+` FROM lethe_destinations WHERE log = $1 ORDER BY name`, logID)
}

// at returns the destination as it stands beside its log.
func (r row) at(info lethe.LogInfo) Destination {
	d := r.Destination
	if d.Lag = max(info.Events-d.Sent, 0); d.State == Active && d.Failures > 0 {
		d.State = Failing
	}
	return d
}

// open reads a destination with its secrets.
func (f *Forwarder) open(ctx context.Context, log *lethe.Log, name string) (info lethe.LogInfo, r row, w wrapped, err error) {
	if info, err = log.Info(ctx); err != nil {
		return info, r, w, err
	}
	// A change between the two reads destroys the secret that the first one names.
	for tried := ""; ; tried = r.secret {
		if r, err = find(ctx, f.store.DB(), info.ID, name); err != nil {
			return info, r, w, err
		}
		if w, err = r.unwrap(ctx, log); !errors.Is(err, lethe.ErrDamaged) || r.secret == tried {
			return info, r, w, err
		}
	}
}

// List returns a log's destinations by name.
func (f *Forwarder) List(ctx context.Context, log *lethe.Log) ([]Destination, error) {
	info, err := log.Info(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := rowsOf(ctx, f.store.DB(), info.ID)
	if err != nil {
		return nil, err
	}
	destinations := make([]Destination, len(rows))
	for i, r := range rows {
		destinations[i] = r.described(ctx, log, info)
	}
	return destinations, nil
}

// Get returns the destination of a name, or [ErrNoDestination].
func (f *Forwarder) Get(ctx context.Context, log *lethe.Log, name string) (Destination, error) {
	info, err := log.Info(ctx)
	if err != nil {
		return Destination{}, err
	}
	r, err := find(ctx, f.store.DB(), info.ID, name)
	if err != nil {
		return Destination{}, err
	}
	return r.described(ctx, log, info), nil
}

func (r row) described(ctx context.Context, log *lethe.Log, info lethe.LogInfo) Destination {
	d := r.at(info)
	if d.Lag > 0 {
		// An event that cannot be read leaves the time out. The sender meets it too, and says why.
		for event, err := range log.Search(ctx, lethe.Query{After: d.Sent, OldestFirst: true, Limit: 1, Pseudonyms: true}) {
			if err == nil {
				d.WaitingSince = event.RecordedAt
			}
		}
	}
	return d
}

// Summary is the state of all a store's destinations in a few numbers.
type Summary struct {
	// Lag is the greatest of those that no admin has paused.
	Lag int64
	// Failing counts the destinations in that state, and Stopped those that are [Gone] or [Restored].
	Failing, Stopped int64
}

// Summary is one query, cheap enough for a metric.
func (f *Forwarder) Summary(ctx context.Context) (s Summary, err error) {
	err = f.store.DB().QueryRowContext(ctx, `SELECT coalesce(max(h.size - d.sent), 0),
		count(*) FILTER (WHERE d.state = 'active' AND d.failures > 0), count(*) FILTER (WHERE d.state <> 'active')`+withHeads+` AND d.state <> 'paused'`).
		Scan(&s.Lag, &s.Failing, &s.Stopped)
	return s, err
}

// Sweep deletes the destinations of logs that were destroyed, and counts them. Their secrets
// went with the log, and they are sent nothing meanwhile.
func (f *Forwarder) Sweep(ctx context.Context) (int64, error) {
	return f.exec(ctx, `DELETE FROM lethe_destinations WHERE NOT EXISTS
		(SELECT 1 FROM lethe_logs l JOIN lethe_heads h ON h.log = l.number WHERE l.id = lethe_destinations.log)`)
}
