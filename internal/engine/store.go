// Package engine keeps Lethe's promises, once, above the database, the archive
// and the master key. docs/architecture.md gives the order of its writes.
package engine

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

// Store is an open store.
type Store struct {
	id string
	db *sqlstore.DB
	// maintenance, if set, is the URL of the role that deletes pruned events.
	maintenance string
	archive     archive.Archive
	masters     *keyring
	inboxKey    atomic.Pointer[inboxKey]
	// key seals the inbox, and masterPath is the master key's file, if it has one.
	key        *seal.Key
	masterPath string
	now        func() time.Time
	readOnly   bool
	caches     *caches
	// projectors do not change once Open has returned.
	projectors []*projector
	// code is every projection that the process has, which even a read-only store checks with.
	code      []model.Projection
	listeners []model.Listener
	witnesses []*witness
	lend      func(*Update) model.Transaction
	// wake tells the background work of the first AppendTx, or of a lagging projection.
	wake chan struct{}

	committers []*committer
	// stopTicking ends the work that is done every minute.
	stopTicking context.CancelFunc
	// transactions has a place for each that is not a committer's.
	transactions chan struct{}
	// running counts the store's goroutines and transactions.
	running sync.WaitGroup

	mu     sync.Mutex
	closed bool
	logs   map[string]*Log
	// applicationDB is opened when it is first asked for.
	applicationDB *sql.DB
}

// DeriveKey derives a key from the store's own.
func (s *Store) DeriveKey(purpose string) [seal.KeySize]byte {
	key, _ := hkdf.Key(sha256.New, s.key[:], nil, "lethe secret v1/"+purpose, seal.KeySize) // fails only for a huge size
	return [seal.KeySize]byte(key)
}

// Now reads the store's clock.
func (s *Store) Now() time.Time { return s.now() }

// Grants returns the SQL that gives two PostgreSQL roles what they need.
func (s *Store) Grants(ctx context.Context, application, maintenance string) (string, error) {
	if application == "" || maintenance == "" || application == maintenance {
		return "", model.Invalidf("name two different roles")
	}
	return s.db.Grants(ctx, application, maintenance)
}

// DB returns connections for the application.
func (s *Store) DB() *sql.DB {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.applicationDB == nil {
		if s.applicationDB = s.db.NewPool(); s.closed {
			_ = s.applicationDB.Close()
		}
	}
	return s.applicationDB
}

// newID returns a ULID with 80 random bits.
func (s *Store) newID() string {
	var id ulid.ULID
	_ = id.SetTime(uint64(min(max(s.now().UnixMilli(), 0), int64(ulid.MaxTime())))) // in range
	rand.Read(id[6:])
	return id.String()
}

func (s *Store) openLogs() []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.logs))
}
