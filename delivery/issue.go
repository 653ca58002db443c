package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/lethe/lethe/delivery/internal/ledger"
)

const maxLifetime = 200 * 365 * 24 * time.Hour

// Secret is what is handed over.
type Secret struct {
	// ID is optional and public, such as that of the account that the secret opens. It is
	// written as a mutation id is.
	ID string
	// Value is text of 1 byte to 64 KiB.
	Value string
}

// Request asks for one secret. A repeat must have the same Kind, Dir, Lifetime and
// Parameters, or it is [ErrConflict].
type Request[T Tx] struct {
	// Mutation names the request for ever. See [CheckMutation].
	Mutation string
	// Kind is the application's word for such secrets. It is written as a mutation id is.
	Kind string
	// Dir is made, with mode 0700, if it is needed. It is compared as an absolute path.
	Dir string
	// Lifetime runs from when the secret is stored. It is zero for a secret that does not
	// expire, and otherwise from a second to 200 years.
	Lifetime time.Duration
	// Parameters is whatever else the secret depends on. Only a digest of it is kept.
	Parameters string
	// Draw makes the secret, and has no other effect.
	Draw func(random io.Reader) (Secret, error)
	// Store, if set, makes the secret work, as by inserting its verifier. It runs in the
	// transaction that records the delivery, and only one of those ever commits. After
	// any error but [ErrRefused], a repeat gives it the same secret.
	Store func(ctx context.Context, tx T, delivery Delivery, secret string) error
}

func (r Request[T]) check() error {
	switch {
	case !word.MatchString(r.Kind):
		return errors.New("a delivery's kind is " + wordRule)
	case r.Lifetime != 0 && (r.Lifetime < time.Second || r.Lifetime > maxLifetime):
		return errors.New("a secret's lifetime is zero, or from a second to 200 years")
	case r.Draw == nil:
		return errors.New("the request has no Draw")
	}
	return nil
}

// Issue leaves a secret in the request's directory, or finishes what an earlier call
// with that mutation id began. If the delivery's state is [Issued], its File is ready.
func (d *Deliveries[T]) Issue(ctx context.Context, request Request[T]) (Delivery, error) {
	if err := request.check(); err != nil {
		return Delivery{}, err
	}
	c := &call[T]{Deliveries: d, mutation: request.Mutation}
	defer c.end()
	if err := c.begin(ctx, request.Dir, true); err != nil {
		return Delivery{}, err
	}
	parameters := d.ledger.Digest("parameters", request.Kind, c.pathDigest, strconv.FormatInt(int64(request.Lifetime), 10), request.Parameters)
	if c.entry == nil {
		if err := c.issue(ctx, request, parameters); err != nil {
			return Delivery{}, err
		}
	}
	switch err := c.checkDirectory(); {
	case err != nil:
		return Delivery{}, err
	case c.entry.Parameters != parameters:
		return Delivery{}, c.conflict("was issued with others")
	case c.entry.Acknowledgement != nil || c.stage() == ledger.Acknowledged:
		return c.acknowledge(ctx)
	case c.stage() == "":
		return Delivery{}, c.lost()
	case c.stage() == ledger.Pending:
		if err := c.advance(ledger.Ready); err != nil {
			return Delivery{}, err
		}
	}
	delivery := describe(c.entry)
	delivery.File = filepath.Join(c.path, ledger.Ready.Of(c.mutation))
	return delivery, nil
}

// issue stores the pending secret, which it draws if there is none.
func (c *call[T]) issue(ctx context.Context, request Request[T], parameters string) error {
	if c.stage() == "" {
		if err := c.draw(request, parameters); err != nil {
			return err
		}
	}
	pending := c.files[0]
	if pending.Parameters != parameters {
		return c.conflict("was begun with others, and left " + pending.name())
	}
	err := c.update(ctx, func(ctx context.Context, tx T) error {
		if c.entry != nil {
			return nil // from another directory
		}
		now := c.options.Now()
		c.entry = &ledger.Entry{
			Mutation: c.mutation, Kind: pending.Kind, SecretID: pending.ID,
			Directory: c.pathDigest, Parameters: parameters, Digest: pending.Digest, IssuedAt: now.UnixMicro(),
		}
		if request.Lifetime != 0 {
			c.entry.ExpiresAt = now.Add(request.Lifetime).UnixMicro()
		}
		if err := c.ledger.AddSource(ctx, tx, c.entry.Source); err != nil || request.Store == nil {
			return err
		}
		return request.Store(ctx, tx, describe(c.entry), pending.Secret)
	})
	if errors.Is(err, ErrRefused) {
		return errors.Join(err, c.removeFiles())
	} else if err != nil {
		return err
	}
	return c.reconcile()
}

func (c *call[T]) draw(request Request[T], parameters string) error {
	secret, err := request.Draw(c.options.Random)
	switch {
	case err != nil:
		return err
	case secret.Value == "" || len(secret.Value) > maxSecretBytes || !utf8.ValidString(secret.Value):
		return fmt.Errorf("a secret is UTF-8 text of 1 to %d bytes", maxSecretBytes)
	case secret.ID != "" && !word.MatchString(secret.ID):
		return errors.New("a secret's id is " + wordRule)
	}
	f := &file{
		Version: fileVersion, Mutation: c.mutation, Kind: request.Kind, ID: secret.ID, Secret: secret.Value,
		Parameters: parameters, stage: ledger.Pending,
	}
	f.Digest, c.files = f.digest(c.ledger), []*file{f}
	content, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return c.dir.Write(f.name(), bytes.NewReader(append(content, '\n')))
}
