package account

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
)

// A key is this prefix, which secret scanners can look for, the account's id, an
// underscore and the secret.
const (
	keyPrefix   = "lethe_"
	secretBytes = 20
	keyLength   = len(keyPrefix) + ulid.EncodedSize + 1 + secretBytes*8/5
)

// NewKey draws a key for the account with an id, from a source such as [crypto/rand.Reader].
func NewKey(id string, random io.Reader) (string, error) {
	secret := make([]byte, secretBytes)
	if _, err := io.ReadFull(random, secret); err != nil {
		return "", fmt.Errorf("drawing a key: %w", err)
	}
	return keyPrefix + id + "_" + base32.StdEncoding.EncodeToString(secret), nil
}

func idOfKey(key string) (id string, ok bool) {
	rest, ok := strings.CutPrefix(key, keyPrefix)
	if !ok || len(key) != keyLength {
		return "", false
	}
	id = rest[:ulid.EncodedSize]
	checked, err := checkID(id)
	return id, err == nil && checked == id
}

// checkID returns an id as it is stored.
func checkID(id string) (string, error) {
	if _, err := ulid.ParseStrict(id); err != nil {
		return "", invalid("an account's id is a ULID of 26 letters and digits")
	}
	return strings.ToUpper(id), nil
}

// verifier is keyed, so that someone who can only write to the database can neither
// add an account nor widen one.
func (a *Accounts) verifier(account Account, key string) []byte {
	mac, pooled := a.macs.Get().(hash.Hash)
	if !pooled {
		mac = hmac.New(sha256.New, a.secret[:])
	}
	defer a.macs.Put(mac)
	defer mac.Reset()
	_, _ = fmt.Fprintf(mac, "%s\n%s\n%s\n%d\n%s", key, account.Role, account.Log, micros(account.ExpiresAt), account.Name)
	return mac.Sum(nil)
}

// Authenticate returns the account of a key, or [ErrBadKey]. It always asks the database,
// so a revocation takes effect in every process at once. With [lethe.ErrBehindArchive] it
// also returns the account, which may have been revoked since the database was backed up.
func (a *Accounts) Authenticate(ctx context.Context, key string) (Account, error) {
	id, ok := idOfKey(key)
	if !ok {
		return Account{}, ErrBadKey
	}
	row, err := a.rows.read(ctx, id)
	if err != nil {
		return Account{}, err
	}
	if row == nil || !hmac.Equal(row.verifier, a.verifier(row.Account, key)) || !row.Active(a.store.Now()) {
		return Account{}, ErrBadKey
	}
	if row.inDoubt != nil && !errors.Is(row.inDoubt, lethe.ErrBehindArchive) {
		return Account{}, row.inDoubt
	}
	return row.Account, row.inDoubt
}
