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

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
	"github.com/lethe/lethe/masterkey"
)

var errReservedLog = model.Invalidf("the log name %q is reserved for events about the whole store", model.StoreLog)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Log is an open log.
type Log struct {
	store     *Store
	number    sqlstore.LogNumber
	name, id  string
	createdAt time.Time
	keys      logKeys
	signer    *tree.Signer
	files     segment.Files

	// latest is the newest head that this process has accepted, or nil if the head
	// must be compared with the archive before it is used.
	latest atomic.Pointer[state]
	// admitting is held while latest is replaced.
	admitting sync.Mutex
	// turn is held by the one transaction of this process, other than a committer's,
	// that has the head lock or waits for it.
	turn chan struct{}
	// uncovered is when this process first wrote since its last checkpoint, in Unix
	// nanoseconds, or 0.
	uncovered atomic.Int64
	// usesInbox is set by AppendTx, and lagging by a commit that left a projection behind.
	usesInbox, lagging atomic.Bool
	// grown, if someone waits for new events, is closed by the next commit.
	grown atomic.Pointer[chan struct{}]
}

// logKeys are a log's own keys.
type logKeys struct{ signing, head, alias, late, values *seal.Key }

func (k *logKeys) byPurpose() map[seal.Purpose]**seal.Key {
	return map[seal.Purpose]**seal.Key{
		seal.PurposeSigning: &k.signing, seal.PurposeHead: &k.head, seal.PurposeAlias: &k.alias,
		seal.PurposeLate: &k.late, seal.PurposeValues: &k.values,
	}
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
	if strings.EqualFold(name, model.StoreLog) {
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
	if log != nil {
		return log, nil
	}
	if err := CheckLogName(name); err != nil && name != model.StoreLog {
		return nil, err
	}
	// The archive is read first: it learns of a log only after the database has.
	archived, err := segment.LogsNamed(ctx, s.archive, name)
	if err != nil {
		return nil, err
	}
	row, err := s.db.Log(ctx, name)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(archived, func(id string) bool { return row == nil || id != row.ID }) {
		return nil, behindArchive(fmt.Sprintf("the archive holds a log %q that the database does not", name))
	}
	if row == nil {
		return nil, fmt.Errorf("%w: %q", model.ErrNoLog, name)
	}
	if log, err = s.loadLog(ctx, row); err != nil {
		return nil, err
	}
	s.mu.Lock()
	opened := s.logs[name]
	if opened == nil {
		s.logs[name] = log
	}
	s.mu.Unlock()
	if opened != nil {
		return opened, nil
	}
	if !s.readOnly && !isInsideUpdate(ctx) {
		// Whatever another process left undone; the doctor reports what still is.
		_ = log.tidy(ctx)
		_ = log.catchUpAll(ctx, true)
	}
	return log, nil
}

func (s *Store) loadLog(ctx context.Context, row *sqlstore.Log) (*Log, error) {
	l := &Log{store: s, number: row.Number, name: row.Name, id: row.ID, createdAt: time.UnixMicro(row.CreatedAt).UTC()}
	l.turn = make(chan struct{}, 1)
	slots := l.keys.byPurpose()
	var purposes []string
	for purpose := range slots {
		purposes = append(purposes, string(purpose))
	}
	stored, err := s.db.LogKeys(ctx, l.number, purposes)
	if err != nil {
		return nil, err
	}
	for _, key := range stored {
		*slots[key.Purpose], err = seal.Unwrap(ctx, s.master, seal.Slot{LogID: l.id, Purpose: key.Purpose}, key.Wrapped)
		if errors.Is(err, masterkey.ErrUnwrap) {
			return nil, model.EventFault(0, "the %s key of log %q does not unwrap", key.Purpose, l.name)
		} else if err != nil {
			return nil, err
		}
	}
	for purpose, key := range slots {
		if *key == nil {
			return nil, fmt.Errorf("%w: the %s key of log %q is missing", model.ErrKeyLost, purpose, l.name)
		}
	}
	l.signer, err = tree.NewSigner(tree.Origin{StoreID: s.id, LogID: l.id, Epoch: row.Epoch}, (*[seal.KeySize]byte)(l.keys.signing))
	if err != nil {
		return nil, err
	}
	l.files = segment.Files{Archive: s.archive, Verifier: l.signer.Verifier}
	return l, nil
}

// CreateLog returns a log, which it creates if there is none.
func (s *Store) CreateLog(ctx context.Context, name string) (*Log, error) {
	if err := CheckLogName(name); err != nil {
		return nil, err
	}
	return s.createLog(ctx, name)
}

// OwnLog returns the log for events about the whole store.
func (s *Store) OwnLog(ctx context.Context) (*Log, error) { return s.createLog(ctx, model.StoreLog) }

func (s *Store) createLog(ctx context.Context, name string) (*Log, error) {
	if log, err := s.Log(ctx, name); !errors.Is(err, model.ErrNoLog) {
		return log, err
	}
	l := &Log{name: name, id: s.newID()}
	var keys []sqlstore.Key
	for purpose, key := range l.keys.byPurpose() {
		*key = seal.NewKey()
		wrapped, err := seal.Wrap(ctx, s.master, seal.Slot{LogID: l.id, Purpose: purpose}, *key)
		if err != nil {
			return nil, err
		}
		keys = append(keys, sqlstore.Key{Purpose: purpose, Wrapped: wrapped})
	}
	first := head{Head: sqlstore.Head{Epoch: 1, Token: newToken(), LatestTime: index.NoTime}}
	first.setRetention(model.Retention{LateWindow: model.DefaultLateWindow})
	err := s.write(ctx, func(tx *sqlstore.Tx) error {
		number, err := tx.CreateLog(ctx, sqlstore.Log{Name: name, ID: l.id, CreatedAt: s.now().UnixMicro()})
		if number == nil {
			return err // with no error, someone else was first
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
		logs[i] = model.LogInfo{Name: row.Name, ID: row.ID, CreatedAt: time.UnixMicro(row.CreatedAt).UTC(), Events: row.Size, Pruned: row.Pruned, Queued: row.Queued}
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
	return model.LogInfo{Name: l.name, ID: l.id, CreatedAt: l.createdAt, Events: v.head.Size, Pruned: v.head.Pruned, Queued: queued}, err
}
