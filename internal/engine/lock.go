package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/sqlstore"
)

// locking is a head lock that has been asked for. With it go the look-ups that check
// would make for each of some batches, which were prepared outside the lock.
type locking struct {
	*logTx
	batches []*batch
	wanted  sqlstore.Wanted
	// proposals are those that wanted asks about.
	proposals []*binding
	// latestTime is that of the head last seen. Later events were not asked about, nor
	// those that forecast, if it is set, knows to be new.
	latestTime int64
	forecast   *forecast
}

// lock takes the head lock.
func (l *Log) lock(ctx context.Context, tx *sqlstore.Tx, batches ...*batch) (*logTx, error) {
	k := l.newLocking(tx, batches, nil)
	if err := k.askAndWait(ctx); err != nil {
		return nil, err
	}
	return k.logTx, k.begin(ctx)
}

func (l *Log) newLocking(tx *sqlstore.Tx, batches []*batch, f *forecast) *locking {
	t := &logTx{Log: l, era: l.current.Load(), q: tx.Queries, tx: tx, private: true}
	k := &locking{logTx: t, latestTime: index.NoTime, forecast: f}
	k.batches = slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return b.scope == nil })
	if latest := l.latest.Load(); latest != nil {
		k.latestTime = latest.head.LatestTime
	}
	k.proposals = t.people.unknown(k.batches...)
	k.wanted = sqlstore.Wanted{
		Cursors: len(l.store.projectorsOf(l.name)) > 0, Streams: t.streams.unknown(k.batches...),
		AliasLog: t.aliasLog, OwnAliases: hashesOf(k.proposals),
	}
	_, k.wanted.Probes = probesFor(k.latestTime, k.batches...)
	if f != nil {
		k.wanted.Probes = slices.DeleteFunc(k.wanted.Probes, f.recent.lacks)
	}
	return k
}

// ask has its answers once the transaction has been flushed.
func (k *locking) ask(ctx context.Context) (err error) {
	k.locked, err = k.tx.LockHead(ctx, k.number, k.wanted)
	return err
}

func (k *locking) askAndWait(ctx context.Context) error {
	if err := k.ask(ctx); err != nil {
		return err
	}
	return k.tx.Flush(ctx)
}

// expect goes on as if the forecast were the answer. The database fails the transaction
// if it is not.
func (k *locking) expect(ctx context.Context) (err error) {
	k.locked, err = k.tx.ExpectHead(ctx, k.number, k.wanted, k.forecast.head, k.forecast.cursors)
	return err
}

// begin readies the transaction with the answers.
func (k *locking) begin(ctx context.Context) error {
	again := false
	err := k.admit(ctx, func() (head, error) {
		if again {
			if err := k.askAndWait(ctx); err != nil {
				return head{}, err
			}
		}
		again = true
		return k.openHead(ctx, k.store.db.ForKeys(k.q), k.locked.Head())
	})
	if err != nil {
		return err
	}
	k.next, k.now = head{k.head.Head, k.head.tree.Clone(), k.era}, k.store.now().UTC()
	k.setCursors(k.locked.Cursors)
	if k.wanted.AliasLog == k.aliasLog {
		k.people.learn(k.proposals, k.locked.OwnAliases)
	}
	k.streams.learn(k.locked.Streams)
	allAsked := k.head.LatestTime <= k.latestTime && (k.forecast == nil || k.forecast.isOf(&k.head.Head))
	for _, b := range k.batches {
		b.liveChecked = allAsked && !k.locked.ProbeHit()
	}
	return nil
}
