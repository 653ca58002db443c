package forward

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/appdb"
)

const columns = `id, name, kind, origin, settings, secret, state, sent, confirmed, missed, disclosed_at, delivered_at, failures, failure, failed_at, retry_at, mac`

// withHeads joins each destination d to its log l and that log's head h, so that one query
// finds the work in a store. A log without a destination is never touched.
const withHeads = ` FROM lethe_destinations d CROSS JOIN lethe_logs l CROSS JOIN lethe_heads h WHERE l.id = d.log AND h.log = l.number`

// row is a destination as it is stored.
type row struct {
	Destination
	// secret is the id of what is wrapped. Every change makes a new one.
	secret string
	// confirmed is the log's size when an admin last asked for the sending.
	confirmed   int64
	disclosedAt time.Time
	// mac is as it was read.
	mac string
}

func scanRow(source lethe.Row) (r row, err error) {
	var settings []byte
	var disclosed, delivered, failed, retry int64
	err = source.Scan(&r.ID, &r.Name, &r.Kind, &r.Origin, &settings, &r.secret, &r.State, &r.Sent, &r.confirmed, &r.Missed,
		&disclosed, &delivered, &r.Failures, &r.LastFailure, &failed, &retry, &r.mac)
	if errors.Is(err, sql.ErrNoRows) {
		return r, ErrNoDestination
	} else if err != nil {
		return r, fmt.Errorf("reading a destination: %w", err)
	}
	_ = json.Unmarshal(settings, &r.Settings) // the digest refuses damaged ones, and the row can still be deleted
	r.disclosedAt, r.DeliveredAt, r.FailedAt, r.RetryAt = timeOf(disclosed), timeOf(delivered), timeOf(failed), timeOf(retry)
	return r, nil
}

// timeOf reads a time as the table holds it, with 0 for none.
func timeOf(micros int64) (at time.Time) {
	if micros != 0 {
		at = time.UnixMicro(micros).UTC()
	}
	return at
}

// micros is the reverse of timeOf.
func micros(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.UnixMicro()
}

// progress is the values of the columns from secret to retry_at.
func (r row) progress() []any {
	return []any{
		r.secret, string(r.State), r.Sent, r.confirmed, r.Missed, micros(r.disclosedAt), micros(r.DeliveredAt),
		r.Failures, r.LastFailure, micros(r.FailedAt), micros(r.RetryAt),
	}
}

// macOf vouches for a row's progress. A cursor that was moved would pass over events unseen.
func (f *Forwarder) macOf(r row) string {
	secret := f.store.DeriveKey("destination rows")
	mac := hmac.New(sha256.New, secret[:])
	for _, value := range append(r.progress(), r.ID) {
		_, _ = fmt.Fprintf(mac, "%x\n", value)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

func (f *Forwarder) isAsSaved(r row) bool { return hmac.Equal([]byte(r.mac), []byte(f.macOf(r))) }

// saveProgress stores a row's progress where a condition holds, whose values are $13 and on.
func saveProgress(ctx context.Context, tx appdb.Tx, r row, condition string, values ...any) error {
	return overtakenIfNone(tx.QueryRowContext(ctx, `UPDATE lethe_destinations SET secret = $1, state = $2, sent = $3, confirmed = $4, missed = $5,
		disclosed_at = $6, delivered_at = $7, failures = $8, failure = $9, failed_at = $10, retry_at = $11, mac = $12`+condition+` RETURNING 1`,
		slices.Concat(r.progress(), []any{r.mac}, values)...))
}

func find(ctx context.Context, db appdb.Tx, logID, name string) (row, error) {
	if err := checkName(name); err != nil {
		return row{}, err
	}
	return scanRow(db.QueryRowContext(ctx, `SELECT `+columns+` FROM lethe_destinations WHERE log = $1 AND name = $2`, logID, name))
}

func queryAll[T any](ctx context.Context, db appdb.Tx, scan func(lethe.Row) (T, error), query string, args ...any) (all []T, err error) {
	if all, err = appdb.Collect(ctx, db, query, args, func(rows *sql.Rows) (T, error) { return scan(rows) }); err != nil {
		return nil, fmt.Errorf("reading the destinations: %w", err)
	}
	return all, nil
}

// wrapped is what the master key keeps of a destination.
type wrapped struct {
	URL, Secret string
	// OldSecret is a webhook's key before the last one was set.
	OldSecret string
	OldUntil  time.Time
	// Digest vouches for the row, so that someone who can write to the database cannot have
	// personal values sent.
	Digest []byte
}

func (r row) digest() []byte {
	text, _ := json.Marshal(struct {
		ID, Name, Kind, Origin string
		Settings               Settings
	}{r.ID, r.Name, string(r.Kind), r.Origin, r.Settings}) // it is all strings
	sum := sha256.Sum256(text)
	return sum[:]
}

func (r row) unwrap(ctx context.Context, log *lethe.Log) (w wrapped, err error) {
	text, err := log.ReadSecret(ctx, r.secret)
	if errors.Is(err, lethe.ErrKeyLost) || err == nil && (json.Unmarshal(text, &w) != nil || !slices.Equal(w.Digest, r.digest())) {
		return wrapped{}, fmt.Errorf("%w: the settings of destination %s are not as they were saved; delete it, and create it again", lethe.ErrDamaged, r.ID)
	}
	return w, err
}

func (r row) spec(w wrapped) Spec {
	return Spec{Name: r.Name, Kind: r.Kind, URL: w.URL, Secret: w.Secret, Settings: r.Settings}
}

// save wraps w anew, and stores the row. It leaves a sender's lease, so that the next one
// starts only when that one has stopped.
func (f *Forwarder) save(ctx context.Context, tx *lethe.Tx, r *row, logID string, w wrapped) (err error) {
	w.Digest = r.digest()
	text, _ := json.Marshal(w)              // it is strings and a time
	settings, _ := json.Marshal(r.Settings) // it is all strings
	if r.secret, err = tx.PutSecret(ctx, text); err != nil {
		return err
	}
	r.Failures, r.RetryAt, r.disclosedAt = 0, time.Time{}, time.Time{}
	r.mac = f.macOf(*r)
	_, err = tx.ExecContext(ctx, `INSERT INTO lethe_destinations (id, log, name, kind, origin, settings, secret, state, sent, confirmed)
		VALUES ($1, $2, $3, $4, $5, $6, '', '', 0, 0) ON CONFLICT (id) DO UPDATE SET origin = $5, settings = $6`,
		r.ID, logID, r.Name, string(r.Kind), r.Origin, string(settings))
	if err != nil {
		return err
	}
	return saveProgress(ctx, tx, *r, ` WHERE id = $13`, r.ID)
}

// exec runs one statement, and counts the rows that it changed.
func (f *Forwarder) exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = f.store.Transact(ctx, func(ctx context.Context, tx *sql.Conn) error {
		result, err := tx.ExecContext(ctx, statement, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// record appends the event lethe.destination.DEED.
func record[Data any](ctx context.Context, tx *lethe.Tx, deed string, d Destination, data Data) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return tx.RecordActivity(ctx, lethe.Activity{Name: "destination." + deed, Targets: []lethe.Party{d.party()}, Data: text})
}
