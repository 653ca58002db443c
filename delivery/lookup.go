package delivery

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/lethe/lethe/delivery/internal/ledger"
)

// State says how far a delivery has come.
type State string

// The states, in order.
const (
	// Issued is stored, and waits for its recipient.
	Issued State = "issued"
	// Acknowledged has been received.
	Acknowledged State = "acknowledged"
)

// Delivery describes a secret that was issued. It holds nothing sensitive, and is the
// same after its acknowledgement has been shrunk to a tombstone.
type Delivery struct {
	Mutation string `json:"mutation"`
	Kind     string `json:"kind"`
	// ID is [Secret.ID].
	ID string `json:"id,omitempty"`
	// Digest stands for the mutation, its parameters and its secret.
	Digest string `json:"digest"`
	State  State  `json:"state"`
	// File is the path of the ready file. Only [Deliveries.Issue] sets it, until the
	// delivery is acknowledged.
	File           string    `json:"file,omitempty"`
	IssuedAt       time.Time `json:"issued_at"`
	ExpiresAt      time.Time `json:"expires_at,omitzero"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
}

// End says when a secret stops working. An application tells the collector of package gc.
type End struct {
	// At is zero for a secret whose end is not known yet, and may be in the future.
	At time.Time
	// LastEvent is the time of the newest related event, such as a use or a revocation.
	// The delivery's own issue and acknowledgement always count.
	LastEvent time.Time
}

func describe(entry *ledger.Entry) Delivery {
	delivery := Delivery{
		Mutation: entry.Mutation, Kind: entry.Kind, ID: entry.SecretID, Digest: entry.Digest,
		State: Issued, IssuedAt: time.UnixMicro(entry.IssuedAt).UTC(),
	}
	if entry.ExpiresAt != 0 {
		delivery.ExpiresAt = time.UnixMicro(entry.ExpiresAt).UTC()
	}
	if entry.Acknowledgement != nil {
		delivery.State, delivery.AcknowledgedAt = Acknowledged, time.UnixMicro(entry.Acknowledgement.At).UTC()
	}
	return delivery
}

var word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

const wordRule = "1 to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit"

// CheckMutation refuses a mutation id that is not 1 to 64 letters, digits, dots, dashes
// and underscores, or does not start with a letter or digit. An id is kept in the clear
// and for ever, so it must not name a person.
func CheckMutation(id string) error {
	if !word.MatchString(id) {
		return errors.New("a mutation id is " + wordRule)
	}
	return nil
}

func unknown(mutation string) error { return fmt.Errorf("%w %q", ErrUnknown, mutation) }

// Lookup returns a delivery, or [ErrUnknown]. Here a *sql.DB will do for tx.
func (d *Deliveries[T]) Lookup(ctx context.Context, tx Tx, mutation string) (Delivery, error) {
	entry, err := d.find(ctx, tx, mutation)
	if err != nil {
		return Delivery{}, err
	}
	return describe(entry), nil
}

// Match is [Deliveries.Lookup] for someone who presents a secret. The wrong secret is
// [ErrUnknown] too. Whether it has expired or been used is for the caller to check.
func (d *Deliveries[T]) Match(ctx context.Context, tx Tx, mutation, secret string) (Delivery, error) {
	entry, err := d.find(ctx, tx, mutation)
	if err != nil {
		return Delivery{}, err
	}
	presented := file{Mutation: mutation, Kind: entry.Kind, ID: entry.SecretID, Secret: secret, Parameters: entry.Parameters}
	if subtle.ConstantTimeCompare([]byte(presented.digest(d.ledger)), []byte(entry.Digest)) != 1 {
		return Delivery{}, unknown(mutation)
	}
	return describe(entry), nil
}

func (d *Deliveries[T]) find(ctx context.Context, tx Tx, mutation string) (*ledger.Entry, error) {
	if err := CheckMutation(mutation); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	entry, err := d.ledger.Read(ctx, tx, mutation)
	if err == nil && entry == nil {
		err = unknown(mutation)
	}
	return entry, err
}
