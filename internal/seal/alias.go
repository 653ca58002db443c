package seal

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"

	"github.com/lethe/lethe/internal/model"
)

// LookupHash is the keyed hash by which an alias is found. It leaves out the
// source, and whether a name is an id or a login, because whoever asks to erase
// "bob" knows neither.
func LookupHash(key *Key, alias model.Alias) string {
	class := "name"
	if alias.Kind == model.AliasAddress {
		class = "address"
	}
	return keyedHash(key, class, alias.Value)
}

// LateHash is the keyed hash that recognises an erased alias in a late event.
func LateHash(key *Key, alias model.Alias) string {
	return keyedHash(key, string(alias.Kind), alias.Source, alias.Value)
}

func keyedHash(key *Key, fields ...string) string {
	message := make([]byte, 0, 128)
	for _, field := range fields {
		message = AppendField(message, field)
	}
	mac := hmac.New(sha256.New, key[:])
	mac.Write(message)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(message[:0])[:18])
}

// AliasPlace is what a sealed alias is bound to.
type AliasPlace struct {
	LogID   string
	Subject Owner
	Kind    model.AliasKind
	Source  string
	// Own marks the alias that the subject is the subject of.
	Own bool
}

func (p AliasPlace) envelope() Envelope {
	role := "points"
	if p.Own {
		role = "own"
	}
	binding := AppendField(AppendField(AppendField(AppendField(nil, "lethe alias v1"), string(p.Kind)), p.Source), role)
	return Envelope{LogID: p.LogID, Owners: []Owner{p.Subject}, Binding: binding}
}

// Seal returns an alias's value sealed under its subject.
func (p AliasPlace) Seal(value string) ([]byte, error) { return p.envelope().SealSalted([]byte(value)) }

// Open returns the value that Seal sealed, or [ErrOpen].
func (p AliasPlace) Open(sealed []byte) (string, error) {
	value, err := p.envelope().OpenSalted(sealed)
	return string(value), err
}
