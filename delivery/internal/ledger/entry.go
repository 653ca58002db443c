package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"

	"github.com/lethe/lethe/internal/appdb"
)

// TombstoneVersion is the only one there is.
const TombstoneVersion = 1

// ErrDamaged means that what is stored of a delivery contradicts itself.
var ErrDamaged = errors.New("the delivery's evidence is damaged")

// Damaged makes an error that matches [ErrDamaged].
func Damaged(mutation, problem string) error {
	return fmt.Errorf("%w: mutation %q: %s", ErrDamaged, mutation, problem)
}

// Source is what a secret was issued as. It never changes. Times are microseconds since
// 1970, with 0 for none.
type Source struct {
	Mutation, Kind, SecretID string
	// These are digests.
	Directory, Parameters, Digest string
	IssuedAt, ExpiresAt           int64
}

// Acknowledgement is what a row and its tombstone both hold.
type Acknowledgement struct {
	Kind, Digest, Meaning string
	At                    int64
}

// Entry is all that the tables hold about one mutation.
type Entry struct {
	Source
	// Acknowledgement is nil until there is one. It is from the tombstone if Collected.
	Acknowledgement *Acknowledgement
	Collected       bool
}

// derive works out the acknowledgement of a source. Its meaning covers every column.
func (l *Ledger) derive(s Source, at int64) Acknowledgement {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return Acknowledgement{s.Kind, s.Digest, l.Digest("acknowledgement",
		s.Mutation, s.Kind, s.SecretID, s.Directory, s.Parameters, s.Digest, number(s.IssuedAt), number(s.ExpiresAt), number(at)), at}
}

// Read returns a mutation's entry, checked, or nil if there is none. It needs no lock.
func (l *Ledger) Read(ctx context.Context, tx appdb.Tx, mutation string) (*Entry, error) {
	// The source is read last, because it is written first.
	entry, err := l.readAcknowledgement(ctx, tx, mutation)
	if err != nil {
		return nil, err
	}
	s := &entry.Source
	err = tx.QueryRowContext(ctx, `SELECT mutation, kind, secret_id, directory, parameters, digest, issued_at, expires_at
		FROM `+l.Sources+` WHERE mutation = $1`, mutation).
		Scan(&s.Mutation, &s.Kind, &s.SecretID, &s.Directory, &s.Parameters, &s.Digest, &s.IssuedAt, &s.ExpiresAt)
	switch stored := entry.Acknowledgement; {
	case errors.Is(err, sql.ErrNoRows) && stored == nil:
		return nil, nil
	case errors.Is(err, sql.ErrNoRows):
		return nil, Damaged(mutation, "it was acknowledged, and its source is missing")
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", l.Sources, err)
	case stored != nil && *stored != l.derive(*s, stored.At):
		return nil, Damaged(mutation, "the digest of its acknowledgement differs from the one that its source gives")
	}
	return entry, nil
}

// readAcknowledgement is one statement, so a collection cannot come between its halves.
func (l *Ledger) readAcknowledgement(ctx context.Context, tx appdb.Tx, mutation string) (*Entry, error) {
	const columns = `SELECT kind, digest, meaning, acknowledged_at`
	rows, err := tx.QueryContext(ctx, columns+`, NULL FROM `+l.Acknowledgements+` WHERE mutation = $1
		UNION ALL `+columns+`, version FROM `+l.Tombstones+` WHERE mutation = $1`, mutation)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", l.Acknowledgements, err)
	}
	defer rows.Close()
	entry := &Entry{}
	for rows.Next() {
		var a Acknowledgement
		var version sql.NullInt64
		switch err := rows.Scan(&a.Kind, &a.Digest, &a.Meaning, &a.At, &version); {
		case err != nil:
			return nil, err
		case entry.Acknowledgement != nil:
			return nil, Damaged(mutation, "it has both an acknowledgement and a tombstone")
		case version.Valid && version.Int64 != TombstoneVersion:
			return nil, Damaged(mutation, fmt.Sprintf("its tombstone has version %d, and this program knows only %d", version.Int64, TombstoneVersion))
		}
		entry.Acknowledgement, entry.Collected = &a, version.Valid
	}
	return entry, rows.Err()
}

// AddSource stores a new source.
func (l *Ledger) AddSource(ctx context.Context, tx appdb.Tx, s Source) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO `+l.Sources+` (mutation, kind, secret_id, directory, parameters, digest, issued_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, s.Mutation, s.Kind, s.SecretID, s.Directory, s.Parameters, s.Digest, s.IssuedAt, s.ExpiresAt)
	return err
}

// Acknowledge gives an entry its acknowledgement, and stores it.
func (l *Ledger) Acknowledge(ctx context.Context, tx appdb.Tx, entry *Entry, at int64) error {
	a := l.derive(entry.Source, at)
	entry.Acknowledgement = &a
	_, err := tx.ExecContext(ctx, `INSERT INTO `+l.Acknowledgements+` (mutation, kind, digest, meaning, acknowledged_at)
		VALUES ($1, $2, $3, $4, $5)`, entry.Mutation, a.Kind, a.Digest, a.Meaning, a.At)
	return err
}
