package lethe

import (
	"context"
	"iter"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/segment"
)

// Log is one tenant's history. It is safe for concurrent use.
type Log struct {
	engine *engine.Log
	store  *Store
}

// Store returns the log's store.
func (l *Log) Store() *Store { return l.store }

// Name returns the log's name.
func (l *Log) Name() string { return l.engine.Name() }

// Info describes the log as it is now.
func (l *Log) Info(ctx context.Context) (LogInfo, error) { return l.engine.Info(ctx) }

// Search yields the events that match, from the database and the archive.
//
// An event that is damaged is yielded as an error that matches [ErrDamaged],
// with its Seq and Cursor set, and the search goes on if the loop does. Any
// other error comes with a zero event and ends the search.
func (l *Log) Search(ctx context.Context, query Query) iter.Seq2[StoredEvent, error] {
	return l.engine.Search(ctx, query)
}

// Person reports what the log holds about someone, which is what [Log.Erase]
// would erase. It fails with [ErrUnknownPerson] if a name leads to nobody.
func (l *Log) Person(ctx context.Context, who Who) (Person, error) {
	return l.engine.Person(ctx, who)
}

// Erase destroys a person's keys and aliases, in one transaction with the event
// that records it. It cannot be undone. The reason is optional and is sealed;
// one that mentions the person is erased with them.
//
// It fails with [ErrUnknownPerson] or an [*AmbiguousError] and changes nothing.
// Erasing by subject id again returns the same receipt. While a hold is in the way,
// only the request is recorded, and the receipt says so.
func (l *Log) Erase(ctx context.Context, who Who, reason string) (Receipt, error) {
	return l.engine.Erase(ctx, who, reason)
}

// Retention returns the log's policy.
func (l *Log) Retention(ctx context.Context) (Retention, error) { return l.engine.Retention(ctx) }

// SetRetention replaces the log's policy, and records a change as an event. A
// period under one day is refused.
func (l *Log) SetRetention(ctx context.Context, policy Retention) error {
	_, err := l.UpdateRetention(ctx, func(current *Retention) { *current = policy })
	return err
}

// UpdateRetention is [Log.SetRetention] for a part of the policy, and returns the whole.
// change runs under the log's lock, so that two changes at once both take effect.
func (l *Log) UpdateRetention(ctx context.Context, change func(*Retention)) (Retention, error) {
	return l.engine.UpdateRetention(ctx, change)
}

// Prune moves old events from the database to signed segments in the archive,
// where searches and proofs still reach them. It never takes the last event of
// the archive's newest checkpoint or anything after it. If another process is
// pruning the log, it returns at once and says so in the Reason.
//
// It then destroys what is past [Retention.ArchiveKeep] or [Retention.ContextKeep], unless
// a hold keeps it.
func (l *Log) Prune(ctx context.Context, options PruneOptions) (Pruned, error) {
	return l.engine.Prune(ctx, options)
}

// PublicKey returns the key that verifies the log's signed notes, in the form
// that golang.org/x/mod/sumdb/note reads.
func (l *Log) PublicKey() string { return l.engine.PublicKey() }

// Checkpoint signs the log's size and root hash as a C2SP note, and puts the
// note in the archive unless the store is read-only.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) { return l.engine.Checkpoint(ctx) }

// ProveInclusion proves that an event, live or archived, is in the log now.
func (l *Log) ProveInclusion(ctx context.Context, seq int64) (InclusionProof, error) {
	return l.engine.ProveInclusion(ctx, seq)
}

// ProveConsistency proves that the log now extends what it was at oldSize events.
func (l *Log) ProveConsistency(ctx context.Context, oldSize int64) (ConsistencyProof, error) {
	return l.engine.ProveConsistency(ctx, oldSize)
}

// Verify checks the whole history, and everything derived from it, in the
// database and the archive. What is wrong is in the report; an error means that
// the check could not be made.
func (l *Log) Verify(ctx context.Context, options VerifyOptions) (Report, error) {
	return l.engine.VerifyCosigned(ctx, options)
}

// VerifyArchive checks the archived part of the log that options.PublicKey
// belongs to. It needs no database and no master key.
func VerifyArchive(ctx context.Context, files archive.Archive, options VerifyOptions) (Report, error) {
	return segment.VerifyArchive(ctx, files, options)
}
