package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// scope is the time for which what a process has cached about a log is valid. It
// ends when the head's token changes, or the database may have been replaced.
type scope struct {
	log         *Log
	token       cacheToken
	connections uint64
	erasures    sqlstore.ErasureTimes
	// salt is random, and tells its known people from those of any other.
	salt int64

	mu sync.Mutex
	// prunes are the log's prune events so far, in order.
	prunes []segment.PruneNotice
	// days are the dated keys in use, by the start of their ids.
	days map[string]seal.Owner
}

// state is a head that may be served, with its scope.
type state struct {
	head  head
	scope *scope
}

// view reads a log as of one head.
type view struct {
	*Log
	state
	// era is that of the head, once one has been read.
	*era
	q sqlstore.Queries
	// tx is set under the head lock.
	tx *sqlstore.Tx
	// private is set inside a transaction, whose reads must not reach the caches.
	private bool
	// sharesProposals is set in one that only appends. If it made its own, the appends being
	// prepared meanwhile would have to be prepared again, and so on.
	sharesProposals bool
	// withholds, if set, reports an owner whose values the reader may not see.
	withholds func(owner string) bool
}

// unread returns a view with no head, for what needs none.
func (l *Log) unread() *view { return &view{Log: l, era: l.current.Load(), q: l.store.db.Queries} }

// isolated returns a view that trusts no cache, and fills none.
func (l *Log) isolated(q sqlstore.Queries) *view {
	return &view{Log: l, era: l.current.Load(), q: q, private: true, scope: &scope{}}
}

// load sets the view's head.
func (v *view) load(readHead func() (head, error)) error {
	h, err := readHead()
	if err == nil {
		v.head, v.era = h, h.era
	}
	return err
}

// read returns a view of the latest commit.
func (l *Log) read(ctx context.Context) (*view, error) {
	v := l.unread()
	return v, v.admit(ctx, func() (head, error) { return l.readHead(ctx, v.q) })
}

// readChecked is read, always compared with the archive. It also returns the archive's
// newest checkpoint, if there is one.
func (l *Log) readChecked(ctx context.Context) (v *view, newest *segment.Checkpoint, err error) {
	for {
		if v, err = l.read(ctx); err != nil {
			return nil, nil, err
		}
		newest, err = v.checkArchive(ctx, func() (head, error) { return l.readHead(ctx, v.q) })
		// The check may read the head again, and an erasure may have come in between.
		if err != nil || v.head.cacheToken() == v.scope.token {
			return v, newest, err
		}
	}
}

// recent returns a view without asking the database, if there is one. It may be
// stale, and is for work that is checked again under the lock.
func (l *Log) recent(ctx context.Context) (*view, error) {
	if latest := l.latest.Load(); latest != nil {
		return &view{Log: l, state: *latest, era: latest.head.era, q: l.store.db.Queries}, nil
	}
	return l.read(ctx)
}

// admit reads the head. It compares it with the archive when the log is first
// used, after a new connection or a restore, and when the head has gone backwards.
func (v *view) admit(ctx context.Context, readHead func() (head, error)) (err error) {
	known := v.latest.Load()
	if err := v.load(readHead); err != nil {
		return err
	}
	if isMending(ctx) {
		known = nil
	} else if err := v.checkPhase(); err != nil {
		return err
	}
	connections := v.store.db.Connections()
	trusted := known != nil && known.scope.connections == connections && known.head.Size <= v.head.Size && known.head.era.copy == v.copy
	if trusted && known.scope.token == v.head.cacheToken() {
		v.scope = known.scope
		v.publish(v.state)
		return nil
	}
	v.scope = &scope{log: v.Log, connections: connections, salt: newToken()}
	if !trusted && !isMending(ctx) {
		if _, err := v.checkArchive(ctx, readHead); err != nil {
			return err
		}
	}
	// A rotation names its key before it changes any token.
	if _, err := v.store.masters.refresh(ctx, v.store.db.ForKeys(v.q)); err != nil {
		return err
	}
	erasures, err := v.q.ErasureTimes(ctx, v.number)
	if err != nil {
		return err
	}
	v.scope.token, v.scope.erasures = v.head.cacheToken(), *erasures
	if !isMending(ctx) {
		v.scope = v.replaceScope(known, v.state)
	}
	return nil
}

// mendingKey marks the context of a recovery or a destruction, to which a log that serves
// nothing is open. No other work shares its scopes.
type mendingKey struct{}

func isMending(ctx context.Context) bool { return ctx.Value(mendingKey{}) != nil }

func (v *view) checkPhase() error {
	if v.head.Phase == inService {
		return nil
	}
	v.latest.Store(nil)
	if v.head.Phase == destroying {
		return fmt.Errorf("%w: %q is being destroyed; if that has stopped, run `lethe log destroy` again", model.ErrNoLog, v.name)
	}
	return fmt.Errorf("%w: the recovery of log %q is not finished; if it has stopped, run `lethe recover` again", model.ErrBehindArchive, v.name)
}

// publish notes a newer committed head of the current scope.
func (l *Log) publish(next state) {
	for {
		latest := l.latest.Load()
		if latest == nil || latest.scope != next.scope || latest.head.Size >= next.head.Size || l.latest.CompareAndSwap(latest, &next) {
			return
		}
	}
}

// replaceScope ends the scope of old, and returns the scope to use for next.
func (l *Log) replaceScope(old *state, next state) *scope {
	l.admitting.Lock()
	defer l.admitting.Unlock()
	latest := l.latest.Load()
	if latest != nil && (old == nil || latest.scope != old.scope) &&
		latest.scope.token == next.scope.token && latest.scope.connections == next.scope.connections {
		return latest.scope // another goroutine has just done the same
	}
	l.latest.Store(&next)
	if latest != nil && latest.scope.token != next.scope.token {
		l.store.caches.forget(l)
	}
	return next.scope
}

func behindArchive(evidence string) error {
	return fmt.Errorf("%w: %s. It was restored from an older backup, or history was cut from it, and erased people "+
		"could be readable again. Restore a newer copy if there is one, and then run `lethe recover`", model.ErrBehindArchive, evidence)
}

// checkArchive fails unless the head extends the archive's newest checkpoint,
// which it returns if there is one.
func (v *view) checkArchive(ctx context.Context, readHead func() (head, error)) (newest *segment.Checkpoint, err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			v.latest.Store(nil)
		}
	}()
	if later, err := v.files.HasLaterEpoch(ctx); err != nil {
		return nil, err
	} else if epoch := v.epoch; later {
		// Another process may have begun it since the head was read.
		if err := cmp.Or(v.load(readHead), v.checkPhase()); err != nil || v.epoch == epoch {
			return nil, cmp.Or(err, behindArchive(fmt.Sprintf("log %q has gone on in a later epoch", v.name)))
		}
		return v.checkArchive(ctx, readHead)
	}
	if newest, err = v.files.NewestCheckpoint(ctx); err != nil {
		return nil, err
	}
	if newest == nil {
		// A log that is new, or an archive whose disk is no longer there.
		id, err := segment.StoreID(ctx, v.store.archive)
		if err == nil && id != v.store.id && (v.head.Size > 0 || !v.store.readOnly) {
			err = v.store.missingArchive()
		}
		return nil, err
	}
	if newest.Size > v.head.Size {
		// Another process may have written both since the head was read.
		epoch := v.epoch
		if err := v.load(readHead); err != nil {
			return nil, err
		} else if v.epoch != epoch {
			return v.checkArchive(ctx, readHead)
		}
	}
	if newest.Size > v.head.Size {
		return nil, behindArchive(fmt.Sprintf("log %q has %d events, and its newest checkpoint states %d", v.name, v.head.Size, newest.Size))
	}
	path, err := v.nodes(ctx).Consistency(newest.Size, v.head.Size)
	if err != nil {
		return nil, err
	}
	if !v.head.tree.State().Extends(newest.State, path) {
		return nil, behindArchive(fmt.Sprintf("the first %d events of log %q are not those of its newest checkpoint", newest.Size, v.name))
	}
	return newest, nil
}

// catchUp learns of prunes since the head was read, and reports whether there
// were any. Rows that they took are then read from the archive.
func (v *view) catchUp(ctx context.Context) (bool, error) {
	now, err := v.readHead(ctx, v.q)
	if err != nil || now.Pruned <= v.head.Pruned {
		return false, err
	}
	v.head.Pruned, v.head.Expired, v.era = now.Pruned, now.Expired, v.withFiles(now.era)
	return true, nil
}
