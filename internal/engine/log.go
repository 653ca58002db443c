package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

var errReservedLog = model.Invalidf("the log name %q is reserved for events about the whole store", model.OwnLogName)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Log is an open log.
type Log struct {
	store     *Store
	number    sqlstore.LogNumber
	name, id  string
	createdAt time.Time
	// headKey never changes, unlike the keys of current, which is the era last seen.
	headKey *seal.Key
	current atomic.Pointer[era]

	// named is set once the archive has agreed that the name is this log's.
	named atomic.Bool
	// latest is the newest head that this process has accepted, or nil if the head
	// must be compared with the archive before it is used.
	latest atomic.Pointer[state]
	// admitting is held while latest is replaced.
	admitting sync.Mutex
	forecast  forecast
	// turn is held by the one transaction of this process, other than a committer's,
	// that has the head lock or waits for it.
	turn chan struct{}
	// uncovered is when this process first wrote since its last checkpoint, in Unix
	// nanoseconds, or 0.
	uncovered atomic.Int64
	// writes counts this process's writes, and covered those that a checkpoint covers.
	writes, covered atomic.Int64
	// usesInbox is set by AppendTx, and lagging by a commit that left a projection behind.
	usesInbox, lagging atomic.Bool
	// grown, if someone waits for new events, is closed by the next commit.
	grown atomic.Pointer[chan struct{}]
}

func checkName(of, name string) error {
	if !namePattern.MatchString(name) {
		return model.Invalidf("a %s's name is 1 to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit", of)
	}
	return nil
}

// CheckLogName refuses a name that a caller's log cannot have.
func CheckLogName(name string) error {
	if err := checkName("log", name); err != nil {
		return err
	}
	if strings.EqualFold(name, model.OwnLogName) {
		return errReservedLog
	}
	return nil
}

// Log returns an existing log.
func (s *Store) Log(ctx context.Context, name string) (*Log, error) {
	s.mu.Lock()
	log, closed := s.logs[name], s.closed
	s.mu.Unlock()
	if closed {
		return nil, model.ErrClosed
	}
	if log != nil && log.named.Load() {
		return log, nil
	}
	if err := CheckLogName(name); err != nil && name != model.OwnLogName {
		return nil, err
	}
	// The archive is read first: it learns of a log only after the database has.
	archived, err := s.markers(ctx, name)
	if err != nil {
		return nil, err
	}
	row, err := s.db.Log(ctx, name)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(archived, func(marker segment.Marker) bool { return row == nil || marker.ID != row.ID }) {
		return nil, behindArchive(fmt.Sprintf("the archive holds a log %q that the database does not", name))
	}
	if row == nil {
		return nil, fmt.Errorf("%w: %q", model.ErrNoLog, name)
	}
	if log, err = s.openRow(ctx, row); err != nil {
		return nil, err
	}
	if !log.named.CompareAndSwap(false, true) {
		return log, nil
	}
	if !s.readOnly && !isInsideUpdate(ctx) {
		// Whatever another process left undone; the doctor reports what still is.
		_ = log.tidy(ctx)
		log.catchUpOrRebuild(ctx)
	}
	return log, nil
}

// openRow returns the process's one Log of a row.
func (s *Store) openRow(ctx context.Context, row *sqlstore.Log) (*Log, error) {
	log, err := s.loadLog(ctx, s.db.Queries, row)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened := s.logs[row.Name]; opened != nil && opened.id == row.ID {
		return opened, nil
	}
	s.logs[row.Name] = log
	return log, nil
}

func (s *Store) loadLog(ctx context.Context, q sqlstore.Queries, row *sqlstore.Log) (*Log, error) {
	l := &Log{store: s, number: row.Number, name: row.Name, id: row.ID, createdAt: createdAt(row)}
	l.turn = make(chan struct{}, 1)
	e, err := l.eraOf(ctx, q, eraID{row.Epoch, row.AliasEra, row.KeyChanges.Copy()})
	if err != nil {
		return nil, err
	}
	l.headKey = e.keys.head
	l.current.Store(e)
	return l, nil
}

// createdAt reads the time from the log's id, which every key is bound to. Nothing vouches for the column.
func createdAt(row *sqlstore.Log) time.Time {
	id, _ := ulid.Parse(row.ID) // a log with a damaged id does not open
	return id.Timestamp().UTC()
}

func (s *Store) goneKey() []byte {
	key := s.DeriveKey("gone logs")
	return key[:]
}

func (s *Store) markers(ctx context.Context, name string) ([]segment.Marker, error) {
	return segment.Markers(ctx, s.archive, name, s.goneKey())
}

// forget makes the next use of a log's name look it up again.
func (s *Store) forget(l *Log) {
	s.mu.Lock()
	if s.logs[l.name] == l {
		delete(s.logs, l.name)
	}
	s.mu.Unlock()
	l.latest.Store(nil)
	s.caches.forget(l)
}

// CreateLog returns a log, which it creates if there is none.
func (s *Store) CreateLog(ctx context.Context, name string) (*Log, error) {
	if err := CheckLogName(name); err != nil {
		return nil, err
	}
	s.mu.Lock()
	opened := s.logs[name]
	s.mu.Unlock()
	if opened != nil {
		_, _ = opened.readHead(ctx, s.db.Queries) // which forgets a log that has been destroyed
	}
	return s.createLog(ctx, name)
}

// OwnLog returns the log for events about the whole store.
func (s *Store) OwnLog(ctx context.Context) (*Log, error) { return s.createLog(ctx, model.OwnLogName) }

func (s *Store) createLog(ctx context.Context, name string) (*Log, error) {
	if log, err := s.Log(ctx, name); !errors.Is(err, model.ErrNoLog) {
		return log, err
	}
	l := &Log{name: name, id: s.newID(), headKey: seal.NewKey()}
	first := head{Epoch: 1, Token: newToken(), LatestTime: index.NoTime}
	first.setRetention(model.Retention{LateWindow: model.DefaultLateWindow})
	err := s.write(ctx, func(tx *sqlstore.Tx) error {
		number, err := tx.CreateLog(ctx, sqlstore.Log{Name: name, ID: l.id, CreatedAt: s.now().UnixMicro()})
		if number == nil {
			return err // with no error, someone else was first
		}
		// A rotation that begins from now on waits for this transaction, and so finds the log.
		if _, err := s.masters.refresh(ctx, tx.Queries); err != nil {
			return err
		}
		var keys []sqlstore.Key
		for purpose := range new(logKeys).byPurpose() {
			row, key := sqlstore.Key{Purpose: purpose}, seal.NewKey()
			if purpose == seal.PurposeHead {
				key = l.headKey
			}
			if row.Wrapped, err = s.masters.wrap(ctx, l.slotOf(row), key[:]); err != nil {
				return err
			}
			keys = append(keys, row)
		}
		if err := tx.InsertKeys(ctx, *number, keys); err != nil {
			return err
		}
		return tx.CreateHead(ctx, *number, l.sealHead(&first))
	})
	if err != nil {
		return nil, err
	}
	return s.Log(ctx, name)
}

// Logs lists the store's logs.
func (s *Store) Logs(ctx context.Context) ([]model.LogInfo, error) {
	rows, err := s.db.Logs(ctx)
	logs := make([]model.LogInfo, len(rows))
	for i, row := range rows {
		logs[i] = model.LogInfo{Name: row.Name, ID: row.ID, CreatedAt: createdAt(&row), Events: row.Size, Pruned: row.Pruned, Expired: row.Expired, Queued: row.Queued}
	}
	return logs, err
}

// Name returns the log's name.
func (l *Log) Name() string { return l.name }

// Info describes the log.
func (l *Log) Info(ctx context.Context) (model.LogInfo, error) {
	v, err := l.read(ctx)
	if err != nil {
		return model.LogInfo{}, err
	}
	queued, _, err := v.q.CountQueued(ctx, l.number)
	return model.LogInfo{Name: l.name, ID: l.id, CreatedAt: l.createdAt, Events: v.head.Size, Pruned: v.head.Pruned, Expired: v.head.Expired, Queued: queued}, err
}
