// Package account keeps the key accounts with which programs call a Lethe server.
//
// An account has a role in one log, or in all. Its key is shown once: the database holds
// only a verifier, which also vouches for the role, the log and the expiry. Every change
// is an event, whose actor is the caller given to [lethe.WithCaller].
package account

import (
	"cmp"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/admission"
)

var (
	// ErrNoAccount means that the log has no account with that id.
	ErrNoAccount = errors.New("no such account")
	// ErrBadKey refuses a key that is unknown, revoked or expired. It does not say which.
	ErrBadKey = errors.New("the key is unknown, revoked or expired")
)

type invalid string

func (e invalid) Error() string        { return string(e) }
func (e invalid) Is(target error) bool { return target == lethe.ErrInvalid }

// Account is a key account. It holds no secret.
type Account struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Log has the account's events. With AllLogs it is [lethe.OwnLogName].
	Log       string    `json:"log"`
	AllLogs   bool      `json:"all_logs"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// Party is how events name the account.
func (a Account) Party() lethe.Party { return lethe.Party{Type: "account", ID: a.ID, Name: a.Name} }

// Active reports whether the account's key is good at some moment.
func (a Account) Active(at time.Time) bool {
	return a.RevokedAt.IsZero() && (a.ExpiresAt.IsZero() || at.Before(a.ExpiresAt))
}

// Spec describes a new account.
type Spec struct {
	// Name is a label of up to 128 bytes. It is stored in the clear and for ever, so let
	// it name a program or a purpose, and not a person. It need not be unique.
	Name string
	Role Role
	// AllLogs must be set for an account in [lethe.Store.OwnLog], and only there.
	AllLogs bool
	// ExpiresAt is optional.
	ExpiresAt time.Time
}

const (
	maxNameBytes = 128
	maxYears     = 200
)

// Check refuses a name or a role that no account can have.
func (s Spec) Check() error {
	switch {
	case strings.TrimSpace(s.Name) == "" || len(s.Name) > maxNameBytes:
		return invalid("an account's name is 1 to 128 bytes")
	case !utf8.ValidString(s.Name) || strings.ContainsFunc(s.Name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return invalid("an account's name must be printable text")
	case strings.Contains(s.Name, "@"):
		return invalid("an account's name must not hold an @: it can never be erased, so name a program or a purpose")
	}
	return s.Role.Check()
}

// DefaultPerHour is how many accounts a store admits in an hour unless told otherwise.
const DefaultPerHour = 100

// Options adjust [New].
type Options struct {
	// PerHour is the most accounts that the whole store admits in any hour, also if they
	// are deleted again. Every process must use the same.
	PerHour int
}

// Accounts are the key accounts of one store. They are safe for concurrent use.
type Accounts struct {
	store  *lethe.Store
	secret [32]byte
	budget *admission.Budget
	rows   *rowReader
	// macs are keyed with secret. Keying one costs more than using it.
	macs sync.Pool
}

// New returns the accounts of a store.
func New(store *lethe.Store, options Options) (*Accounts, error) {
	budget, err := admission.New(admission.Options{
		Table: "lethe_admissions", Limit: cmp.Or(options.PerHour, DefaultPerHour), Window: time.Hour, Now: store.Now,
	})
	if err != nil {
		return nil, invalid("the number of new accounts an hour must be at least 1")
	}
	return &Accounts{store: store, secret: store.DeriveKey("account verifiers"), budget: budget, rows: newRowReader(store)}, nil
}
