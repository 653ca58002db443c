package account

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/lethe/lethe"
)

const (
	columns        = `id, log, name, role, verifier, created_at, expires_at, revoked_at`
	selectAccounts = `SELECT ` + columns + ` FROM lethe_accounts WHERE `
)

type row struct {
	Account
	verifier []byte
	// inDoubt is why the log of an account for all logs does not serve. After a restore,
	// that log may be the only one that knows of the account's revocation.
	inDoubt error
}

// scanRow returns nil if there is no row.
func scanRow(scan func(targets ...any) error) (*row, error) {
	var r row
	var created, expires, revoked int64
	if err := scan(&r.ID, &r.Log, &r.Name, &r.Role, &r.verifier, &created, &expires, &revoked); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading an account: %w", err)
	}
	r.AllLogs, r.CreatedAt, r.ExpiresAt, r.RevokedAt = r.Log == lethe.OwnLogName, moment(created), moment(expires), moment(revoked)
	return &r, nil
}

// mac vouches for the columns that never change. Unlike a verifier, it can be checked without the key.
func (r *row) mac(store *lethe.Store) []byte {
	return keyed(store, fmt.Sprintf("account %x %x %x %x %d %d", r.ID, r.Log, r.Name, r.Role, micros(r.CreatedAt), micros(r.ExpiresAt)))
}

// accessMAC vouches for the columns that a revocation changes. It is apart so that a revocation
// cannot bless a change to the others.
func (r *row) accessMAC(store *lethe.Store) []byte {
	return keyed(store, fmt.Sprintf("access %s %x %d", r.ID, r.verifier, micros(r.RevokedAt)))
}

func keyed(store *lethe.Store, text string) []byte {
	secret := store.DeriveKey("account rows")
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// micros is a time as the table holds it, with 0 for none.
func micros(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.UnixMicro()
}

func moment(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

const readTimeout = 10 * time.Second

// rowReader lets the callers that want one account at the same time share a query. Each
// gets one that began after it asked, so nobody sees a row from before a revocation.
type rowReader struct {
	store *lethe.Store

	mu        sync.Mutex
	statement *sql.Stmt
	// next has an entry for each account that is being read: the query to follow, or nil.
	next map[string]*reading
}

type reading struct {
	done chan struct{}
	row  *row
	err  error
}

func newRowReader(store *lethe.Store) *rowReader {
	return &rowReader{store: store, next: map[string]*reading{}}
}

func (r *rowReader) read(ctx context.Context, id string) (*row, error) {
	r.mu.Lock()
	shared, busy := r.next[id]
	if shared == nil {
		shared = &reading{done: make(chan struct{})}
		r.next[id] = shared
	}
	r.mu.Unlock()
	if !busy {
		go r.serve(id)
	}
	select {
	case <-shared.done:
		return shared.row, shared.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *rowReader) serve(id string) {
	for {
		runtime.Gosched() // requests that have arrived can then join this query
		r.mu.Lock()
		shared := r.next[id]
		if r.next[id] = nil; shared == nil {
			delete(r.next, id)
		}
		r.mu.Unlock()
		if shared == nil {
			return
		}
		shared.row, shared.err = r.query(id)
		close(shared.done)
	}
}

func (r *rowReader) query(id string) (_ *row, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	r.mu.Lock()
	statement := r.statement
	r.mu.Unlock()
	if statement == nil {
		if statement, err = r.store.DB().PrepareContext(ctx, selectAccounts+`id = $1`); err != nil {
			return nil, fmt.Errorf("reading an account: %w", err)
		}
		r.mu.Lock()
		r.statement = statement // closed with the store, as is one that this replaces
		r.mu.Unlock()
	}
	found, err := scanRow(statement.QueryRowContext(ctx, id).Scan)
	if found != nil && found.AllLogs {
		var own *lethe.Log
		if own, found.inDoubt = r.store.Log(ctx, lethe.OwnLogName); found.inDoubt == nil {
			_, found.inDoubt = own.Retention(ctx)
		}
	}
	return found, err
}
