package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"

	"github.com/lethe/lethe"
)

// Sealed names a kind of token whose holder can neither read nor change it. Every replica
// opens it, and nothing is stored. A token of one kind is none of another.
type Sealed[Content any] string

var tokenEncoding = base64.RawURLEncoding.Strict()

func (s Sealed[Content]) cipher(store *lethe.Store) cipher.AEAD {
	secret := store.DeriveKey(string(s))
	block, _ := aes.NewCipher(secret[:]) // these fail only for a wrong size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Seal makes a token, which is safe in a URL and a cookie.
func (s Sealed[Content]) Seal(store *lethe.Store, content Content) (string, error) {
	text, err := json.Marshal(content)
	if err != nil {
		return "", err
	}
	return tokenEncoding.EncodeToString(s.cipher(store).Seal(nil, nil, text, nil)), nil
}

// Open reports whether this store made a token. Whether it has expired is the caller's to check.
func (s Sealed[Content]) Open(store *lethe.Store, token string) (content Content, ok bool) {
	text, err := tokenEncoding.DecodeString(token)
	if err == nil {
		text, err = s.cipher(store).Open(nil, nil, text, nil)
	}
	ok = err == nil && json.Unmarshal(text, &content) == nil
	return content, ok
}
