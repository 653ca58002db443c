// Package owner is a store's owner credential, for the programs lethe and lethe-gc.
//
// A store has at most one. Each of its versions is a key account with the role admin for
// all logs, handed over by one delivery. Provision makes version 1. Claim spends the code
// of a Challenge to revoke the latest version and make the next.
package owner

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/delivery"
)

// The kinds of delivery.
const (
	KindCredential = "credential"
	KindChallenge  = "challenge"
)

// Owner is the owner credential of one store.
type Owner struct {
	*delivery.Deliveries[*lethe.Tx]
	// Options are those of the deliveries.
	Options delivery.Options[*lethe.Tx]
}

// New works in log, which is the store's own. A nil random is the system's.
func New(store *lethe.Store, log *lethe.Log, random io.Reader) (*Owner, error) {
	options := delivery.Options[*lethe.Tx]{
		Tables: "lethe_delivery", Key: store.DeriveKey("deliveries"), Update: log.Update, Random: random, Now: store.Now,
		Acknowledged: func(ctx context.Context, tx *lethe.Tx, received delivery.Delivery) error {
			return record(ctx, tx, "owner.acknowledged", received, version{})
		},
	}
	deliveries, err := delivery.New(options)
	return &Owner{deliveries, options}, err
}

func record(ctx context.Context, tx *lethe.Tx, name string, about delivery.Delivery, v version) error {
	data, err := json.Marshal(struct {
		Mutation  string    `json:"mutation"`
		Kind      string    `json:"kind"`
		Digest    string    `json:"digest"`
		ExpiresAt time.Time `json:"expires_at,omitzero"`
		Version   int64     `json:"version,omitempty"`
		Challenge string    `json:"challenge,omitempty"`
	}{about.Mutation, about.Kind, about.Digest, about.ExpiresAt, v.number, v.challenge})
	if err != nil {
		return err
	}
	activity := lethe.Activity{Name: name, Data: data}
	if about.ID != "" {
		activity.Targets = []lethe.Party{{Type: "account", ID: about.ID}}
	}
	return tx.RecordActivity(ctx, activity)
}

// version is one version of the credential. The zero value is none.
type version struct {
	number int64
	// challenge is the mutation whose code was spent, or empty for version 1.
	challenge string
	issued    delivery.Delivery
	// revokedAt is also when the account was deleted.
	revokedAt time.Time
}

// isOpenRecovery reports whether a claim made the version, and nobody has acknowledged it.
func (v version) isOpenRecovery() bool {
	return v.challenge != "" && v.issued.State != delivery.Acknowledged
}

// end is the earlier of the version's revocation and its expiry, or zero.
func (v version) end() time.Time {
	if expiry := v.issued.ExpiresAt; v.revokedAt.IsZero() || !expiry.IsZero() && expiry.Before(v.revokedAt) {
		return expiry
	}
	return v.revokedAt
}

func (o *Owner) latest(ctx context.Context, tx delivery.Tx) (version, error) {
	return o.find(ctx, tx, `v.version = (SELECT max(version) FROM lethe_owner_versions)`)
}

func (o *Owner) claimedWith(ctx context.Context, tx delivery.Tx, challenge string) (version, error) {
	return o.find(ctx, tx, `v.challenge = $1`, challenge)
}

// find believes an account's row while there is one, and then the time that a trigger kept.
func (o *Owner) find(ctx context.Context, tx delivery.Tx, condition string, args ...any) (v version, err error) {
	var mutation string
	var revoked int64
	err = tx.QueryRowContext(ctx, `SELECT v.version, v.mutation, v.challenge,
		coalesce((SELECT a.revoked_at FROM lethe_accounts a WHERE a.id = v.account), v.ended_at)
		FROM lethe_owner_versions v WHERE `+condition, args...).Scan(&v.number, &mutation, &v.challenge, &revoked)
	if errors.Is(err, sql.ErrNoRows) {
		return version{}, nil
	} else if err != nil {
		return version{}, fmt.Errorf("reading the owner credential: %w", err)
	}
	if revoked != 0 {
		v.revokedAt = time.UnixMicro(revoked).UTC()
	}
	if v.issued, err = o.Lookup(ctx, tx, mutation); errors.Is(err, delivery.ErrUnknown) {
		err = fmt.Errorf("%w: the source of version %d of the owner credential is missing", delivery.ErrDamaged, v.number)
	}
	return v, err
}

// End tells the collector when a secret is dead. A challenge is once it is claimed or has
// expired. Every version of the credential is once the latest has expired or been revoked,
// unless a recovery is open.
func (o *Owner) End(ctx context.Context, tx *lethe.Tx, issued delivery.Delivery) (delivery.End, error) {
	switch issued.Kind {
	case KindChallenge:
		claimed, err := o.claimedWith(ctx, tx, issued.Mutation)
		if claimed.number == 0 {
			return delivery.End{At: issued.ExpiresAt}, err
		}
		return delivery.End{At: claimed.issued.IssuedAt, LastEvent: later(claimed.issued.IssuedAt, claimed.issued.AcknowledgedAt)}, err
	case KindCredential:
		v, err := o.latest(ctx, tx)
		if err != nil || v.isOpenRecovery() {
			return delivery.End{}, err
		}
		return delivery.End{At: v.end(), LastEvent: later(later(v.issued.IssuedAt, v.issued.AcknowledgedAt), v.revokedAt)}, nil
	}
	return delivery.End{}, fmt.Errorf("mutation %q is of a kind that this program does not know", issued.Mutation)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
