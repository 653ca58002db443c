package sqlstore

import (
	"context"
	"errors"
)

// Store is the row that says which store a database is.
type Store struct {
	ID string
	// KeyCheck is the store's wrapped key, which also tells whether a master key is the right one.
	KeyCheck []byte
	// ArchiveBound is set once the archive carries the store's id.
	ArchiveBound bool
	// NextCheck is the store's key under the master key that a rotation is moving to.
	NextCheck []byte
	// KeyLocation says where the newest master key is, after a MAC and a space, if there
	// has been a rotation.
	KeyLocation string
}

// Store returns the store's row, or nil.
func (q Queries) Store(ctx context.Context) (*Store, error) {
	return q.first(ctx, func(s *Store) []any {
		return []any{&s.ID, &s.KeyCheck, flagTarget{&s.ArchiveBound}, &s.NextCheck, &s.KeyLocation}
	},
		`SELECT id, key_check, archive_bound, next_check, key_location FROM lethe_store`)
}

// CreateStore adds the store's row.
func (tx *Tx) CreateStore(ctx context.Context, store Store) error {
	return tx.exec(ctx, `INSERT INTO lethe_store (one, id, key_check, archive_bound) VALUES (1, $1, $2, 0)`, store.ID, store.KeyCheck)
}

// BindArchive records that the archive carries the store's id.
func (tx *Tx) BindArchive(ctx context.Context) error {
	return tx.exec(ctx, `UPDATE lethe_store SET archive_bound = 1`)
}

// BeginRotation names the next master key, which is row's. Like [Tx.EndRotation], it fails if
// another rotation has come between, as one can when a lock's connection is lost.
func (tx *Tx) BeginRotation(ctx context.Context, row *Store, location string) error {
	return tx.changeRotation(ctx, `next_check = $1, key_location = $2 WHERE key_check = $3 AND coalesce(next_check, $1) = $1`, row.NextCheck, location, row.KeyCheck)
}

// EndRotation makes the next master key the only one.
func (tx *Tx) EndRotation(ctx context.Context, row *Store) error {
	return tx.changeRotation(ctx, `key_check = next_check, next_check = NULL WHERE next_check = $1`, row.NextCheck)
}

func (tx *Tx) changeRotation(ctx context.Context, change string, args ...any) error {
	changed, err := tx.number(ctx, `UPDATE lethe_store SET `+change+` RETURNING 1`, args...)
	if err == nil && changed == 0 {
		return errors.New("another rotation has come between, so keep every key until that one is finished")
	}
	return err
}

// LogNumber is how the tables name a log.
type LogNumber int64

// Log is a log's row, with the sizes from its head.
type Log struct {
	Number                LogNumber
	Name, ID              string
	CreatedAt             int64
	Epoch, AliasEra       int64
	Size, Pruned, Expired int64
	// Queued counts the rows of its inbox.
	Queued     int64
	KeyChanges KeyChanges
}

// KeyChanges is counted by triggers in its lower half. Its upper half is [KeyChanges.Copy].
type KeyChanges int64

// Copy changes when a backup takes the database's place under connections that stay open.
func (k KeyChanges) Copy() int32 { return int32(k >> 32) }

// On PostgreSQL, a table that was dropped and loaded from a dump is another copy too.
const postgresKeyChanges = `(key_changes # (lethe_heads.tableoid::bigint << 32))`

func (q Queries) selectHead() string {
	if q.dialect.forUpdate() != "" {
		return `SELECT ` + postgresKeyChanges + afterKeyChanges
	}
	return `SELECT key_changes` + afterKeyChanges
}

func (q Queries) selectLogs() string {
	keyChanges := "key_changes"
	if q.dialect.forUpdate() != "" {
		keyChanges = postgresKeyChanges
	}
	return `SELECT l.number, name, id, created_at, coalesce(epoch, 1), coalesce(alias_era, 0),
		coalesce(size, 0), coalesce(pruned, 0), coalesce(expired, 0), (SELECT count(*) FROM lethe_inbox i WHERE i.log = l.number),
		coalesce(` + keyChanges + `, 0) FROM lethe_logs l LEFT JOIN lethe_heads ON log = number `
}

func logTargets(l *Log) []any {
	return []any{&l.Number, &l.Name, &l.ID, &l.CreatedAt, &l.Epoch, &l.AliasEra, &l.Size, &l.Pruned, &l.Expired, &l.Queued, &l.KeyChanges}
}

// Log returns the log of a name, or nil.
func (q Queries) Log(ctx context.Context, name string) (*Log, error) {
	return q.first(ctx, logTargets, q.selectLogs()+`WHERE name = $1`, name)
}

// Logs returns every log, by name.
func (q Queries) Logs(ctx context.Context) ([]Log, error) {
	return q.collect(ctx, logTargets, q.selectLogs()+`WHERE name NOT LIKE '~%' ORDER BY name`)
}

// CreateLog adds a log's row and returns its number, or nil if the name is taken.
func (tx *Tx) CreateLog(ctx context.Context, log Log) (*LogNumber, error) {
	return tx.first(ctx, column[LogNumber],
		`INSERT INTO lethe_logs (name, id, created_at) VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING RETURNING number`,
		log.Name, log.ID, log.CreatedAt)
}

// Head is the row that every change to a log locks.
type Head struct {
	Epoch, Size int64
	Frontier    []byte
	// Token changes whenever cached keys stop being valid.
	Token int64
	// LatestTime is the latest time of any event, so a later one is no duplicate.
	LatestTime int64
	// Pruned is the last event that is in the archive, and PruneIntent the last of
	// a prune that has begun.
	Pruned, PruneIntent      int64
	KeepSeconds, LateSeconds int64
	// AliasSum adds up a keyed hash of each alias, so that a removed one is noticed.
	// NextSum is the same of those that a rotation is building.
	AliasSum, NextSum int64
	// AliasEra is twice the number of times that the aliases were hashed anew, plus one
	// while that is under way.
	AliasEra                       int64
	ArchiveSeconds, ContextSeconds int64
	// Expired is the last event that has left the archive.
	Expired int64
	// Phase is not 0 while the log is being recovered or destroyed. Restored is the size
	// that a recovery found, or the event that began a destruction.
	Phase, Restored int64
	// HoldSum is to the rows of holds what AliasSum is to aliases.
	HoldSum int64
	MAC     []byte
	// KeyChanges is outside the MAC.
	KeyChanges KeyChanges
}

// Numbers returns the head's numeric fields, in the order of their columns.
func (h *Head) Numbers() [17]*int64 {
	return [...]*int64{
		&h.Epoch, &h.Size, &h.Token, &h.LatestTime, &h.Pruned, &h.PruneIntent, &h.KeepSeconds, &h.LateSeconds, &h.AliasSum,
		&h.NextSum, &h.AliasEra, &h.ArchiveSeconds, &h.ContextSeconds, &h.Expired, &h.Phase, &h.Restored, &h.HoldSum,
	}
}

// SameNumbers reports whether two heads differ in nothing but their trees.
func (h *Head) SameNumbers(other *Head) bool {
	others := other.Numbers()
	for i, number := range h.Numbers() {
		if *number != *others[i] {
			return false
		}
	}
	return true
}

const (
	headColumns = `frontier, mac, epoch, size, token, latest_time, pruned, prune_intent, keep_seconds, late_seconds, alias_sum,
		next_sum, alias_era, archive_keep, context_keep, expired, phase, restored, hold_sum`
	headValues      = `$2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20`
	afterKeyChanges = `, ` + headColumns + ` FROM lethe_heads WHERE log = $1`
)

func headTargets(h *Head) []any {
	targets := append(make([]any, 0, 20), &h.KeyChanges, &h.Frontier, &h.MAC)
	for _, number := range h.Numbers() {
		targets = append(targets, number)
	}
	return targets
}

func headArgs(log LogNumber, h *Head) []any {
	args := append(make([]any, 0, 21), int64(log), blob(h.Frontier), h.MAC)
	for _, number := range h.Numbers() {
		args = append(args, *number)
	}
	return args
}

// Head returns a log's head, or nil.
func (q Queries) Head(ctx context.Context, log LogNumber) (*Head, error) {
	if err := q.dialect.checkInPlace(); err != nil {
		return nil, err
	}
	return q.first(ctx, headTargets, q.selectHead(), int64(log))
}

// CreateHead adds a new log's head.
func (tx *Tx) CreateHead(ctx context.Context, log LogNumber, head *Head) error {
	return tx.exec(ctx, `INSERT INTO lethe_heads (log, `+headColumns+`) VALUES ($1, `+headValues+`)`, headArgs(log, head)...)
}

// UpdateHead replaces a locked head.
func (tx *Tx) UpdateHead(ctx context.Context, log LogNumber, head *Head) error {
	return tx.exec(ctx, `UPDATE lethe_heads SET (`+headColumns+`) = (`+headValues+`) WHERE log = $1`, headArgs(log, head)...)
}

// EpochNote returns the note with which an epoch began, or "".
func (q Queries) EpochNote(ctx context.Context, log LogNumber, epoch int64) (note string, err error) {
	err = q.scan(ctx, `SELECT note FROM lethe_epochs WHERE log = $1 AND epoch = $2`, []any{int64(log), epoch}, []any{&note}, func() error { return nil })
	return note, err
}

// InsertEpochNote stores the note with which an epoch begins.
func (tx *Tx) InsertEpochNote(ctx context.Context, log LogNumber, epoch int64, note []byte) error {
	return tx.exec(ctx, `INSERT INTO lethe_epochs (log, epoch, note) VALUES ($1, $2, $3)`, int64(log), epoch, string(note))
}
