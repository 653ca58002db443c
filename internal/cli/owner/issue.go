package owner

import (
	"context"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/delivery"
)

// How long a challenge's code works.
const (
	DefaultCodeLifetime = 15 * time.Minute
	MaxCodeLifetime     = 24 * time.Hour
)

// Refusals. Each matches [delivery.ErrRefused], and leaves no file.
var (
	ErrProvisioned    = refusal("the store already has an owner credential")
	ErrNotProvisioned = refusal("the store has no owner credential to recover")
	ErrBadCode        = refusal("the code is unknown, spent or expired")
	ErrRecoveryOpen   = refusal("a recovery is already open")
)

func refusal(why string) error { return fmt.Errorf("%w: %s", delivery.ErrRefused, why) }

// Request is what every call that issues a secret names.
type Request struct {
	Mutation, Dir string
	// Lifetime is zero for a credential that works until it is revoked.
	Lifetime time.Duration
}

type storeFunc = func(ctx context.Context, tx *lethe.Tx, issued delivery.Delivery, secret string) error

func (o *Owner) issue(ctx context.Context, r Request, kind, parameters string, draw func(io.Reader) (delivery.Secret, error), store storeFunc) (delivery.Delivery, error) {
	return o.Issue(ctx, delivery.Request[*lethe.Tx]{
		Mutation: r.Mutation, Kind: kind, Dir: r.Dir, Lifetime: r.Lifetime, Parameters: parameters, Draw: draw, Store: store,
	})
}

// Provision issues version 1 of the credential.
func (o *Owner) Provision(ctx context.Context, accounts *account.Accounts, r Request) (delivery.Delivery, error) {
	return o.issue(ctx, r, KindCredential, "provision", o.drawKey, func(ctx context.Context, tx *lethe.Tx, issued delivery.Delivery, key string) error {
		if latest, err := o.latest(ctx, tx); err != nil {
			return err
		} else if latest.number != 0 {
			return fmt.Errorf("%w, from mutation %q", ErrProvisioned, latest.issued.Mutation)
		}
		return addVersion(ctx, tx, accounts, "owner.provisioned", version{number: 1, issued: issued}, key)
	})
}

// A code is this prefix, which secret scanners can look for, 160 random bits, an
// underscore and the mutation of its challenge.
const codePrefix = "lethe_code_"

var codePattern = regexp.MustCompile(codePrefix + `[A-Z2-7]{32}_([A-Za-z0-9._-]+)`)

// FindCode returns the one code in a text, such as a challenge's ready file.
func FindCode(text string) (code string, ok bool) {
	codes := slices.Compact(codePattern.FindAllString(text, -1))
	if len(codes) != 1 {
		return "", false
	}
	return codes[0], true
}

// Challenge issues a code for one Claim.
func (o *Owner) Challenge(ctx context.Context, r Request) (delivery.Delivery, error) {
	draw := func(random io.Reader) (delivery.Secret, error) {
		secret := make([]byte, 20)
		_, err := io.ReadFull(random, secret)
		return delivery.Secret{Value: codePrefix + base32.StdEncoding.EncodeToString(secret) + "_" + r.Mutation}, err
	}
	return o.issue(ctx, r, KindChallenge, "", draw, func(ctx context.Context, tx *lethe.Tx, issued delivery.Delivery, _ string) error {
		if latest, err := o.latest(ctx, tx); err != nil {
			return err
		} else if latest.number == 0 {
			return ErrNotProvisioned
		}
		return record(ctx, tx, "owner.challenged", issued, version{})
	})
}

// Claim spends a code to open a recovery. In one transaction it revokes the latest
// version, which may be in the wrong hands, and issues the next.
func (o *Owner) Claim(ctx context.Context, accounts *account.Accounts, r Request, code string) (delivery.Delivery, error) {
	return o.issue(ctx, r, KindCredential, "claim "+code, o.drawKey, func(ctx context.Context, tx *lethe.Tx, issued delivery.Delivery, key string) error {
		challenge, err := o.checkCode(ctx, tx, code, issued.IssuedAt)
		if err != nil {
			return err
		}
		old, err := o.latest(ctx, tx)
		if err != nil {
			return err
		}
		// One whose key is dead gives way, or a lost file would keep it open for ever.
		if end := old.end(); old.isOpenRecovery() && old.revokedAt.IsZero() && (end.IsZero() || issued.IssuedAt.Before(end)) {
			return fmt.Errorf("%w, from mutation %q, with account %s", ErrRecoveryOpen, old.issued.Mutation, old.issued.ID)
		}
		if _, err := accounts.RevokeIn(ctx, tx, old.issued.ID); err != nil && !errors.Is(err, account.ErrNoAccount) {
			return err
		}
		return addVersion(ctx, tx, accounts, "owner.claimed", version{number: old.number + 1, challenge: challenge, issued: issued}, key)
	})
}

// checkCode returns the mutation of the challenge whose code can be spent.
func (o *Owner) checkCode(ctx context.Context, tx *lethe.Tx, code string, now time.Time) (string, error) {
	parts := codePattern.FindStringSubmatch(code)
	if parts == nil {
		return "", ErrBadCode
	}
	challenge, err := o.Match(ctx, tx, parts[1], code)
	if errors.Is(err, delivery.ErrUnknown) || err == nil && (challenge.Kind != KindChallenge || !now.Before(challenge.ExpiresAt)) {
		return "", ErrBadCode
	} else if err != nil {
		return "", err
	}
	claimed, err := o.claimedWith(ctx, tx, challenge.Mutation)
	if err == nil && claimed.number != 0 {
		err = ErrBadCode
	}
	return challenge.Mutation, err
}

func (o *Owner) drawKey(random io.Reader) (delivery.Secret, error) {
	id, err := ulid.New(ulid.Timestamp(o.Options.Now()), random)
	if err != nil {
		return delivery.Secret{}, fmt.Errorf("drawing an account's id: %w", err)
	}
	key, err := account.NewKey(id.String(), random)
	return delivery.Secret{ID: id.String(), Value: key}, err
}

func addVersion(ctx context.Context, tx *lethe.Tx, accounts *account.Accounts, event string, v version, key string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO lethe_owner_versions (version, mutation, challenge, account, ended_at) VALUES ($1, $2, $3, $4, 0)`,
		v.number, v.issued.Mutation, v.challenge, v.issued.ID)
	if err != nil {
		return err
	}
	spec := account.Spec{Name: fmt.Sprintf("owner-v%d", v.number), Role: account.Admin, AllLogs: true, ExpiresAt: v.issued.ExpiresAt}
	if _, err := accounts.CreateIn(ctx, tx, spec, key); err != nil {
		return err
	}
	return record(ctx, tx, event, v.issued, v)
}
