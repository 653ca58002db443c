package masterkey

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lethe/lethe/internal/durable"
)

const secretSize = 32

// File is a master key in a file, as 32 random bytes in base64 or hex. A new
// store makes the file, with mode 0600, if there is none.
func File(path string) Source { return fileSource(path) }

// Env is a master key in an environment variable, written as in a [File].
func Env(name string) Source { return envSource(name) }

type fileSource string

// Path lets a health check see where the key is kept.
func (f fileSource) Path() string { return string(f) }

func (f fileSource) Open(_ context.Context, newStore bool) (Key, error) {
	path := string(f)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && newStore {
		secret := make([]byte, secretSize)
		rand.Read(secret)
		err = durable.Create(path, strings.NewReader(base64.StdEncoding.EncodeToString(secret)+"\n"))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("making the master key: %w", err)
		}
		content, err = os.ReadFile(path)
	} else if err == nil && newStore {
		// An operator, or an attempt that failed, may have only just written it.
		err = durable.Settle(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: there is no file %s", ErrMissing, path)
	}
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the master key: %w", err)
	}
	return newLocalKey(string(content), "file "+path)
}

type envSource string

func (e envSource) Open(context.Context, bool) (Key, error) {
	text := os.Getenv(string(e))
	if text == "" {
		return nil, fmt.Errorf("%w: the variable %s is not set", ErrMissing, string(e))
	}
	return newLocalKey(text, "variable "+string(e))
}

func decode(text string) ([]byte, error) {
	text = strings.TrimSpace(text)
	decodeString := base64.StdEncoding.DecodeString
	if len(text) == 2*secretSize {
		decodeString = hex.DecodeString
	}
	secret, err := decodeString(text)
	if err != nil || len(secret) != secretSize {
		// The decoder's own error would quote part of the key.
		return nil, errors.New("a master key is 32 random bytes in base64 or hex, as from `openssl rand -base64 32`")
	}
	return secret, nil
}

type localKey struct {
	id   string
	aead cipher.AEAD
}

func newLocalKey(text, place string) (Key, error) {
	secret, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%w from the %s: %w", ErrMissing, place, err)
	}
	return FromSecret([secretSize]byte(secret))
}

// FromSecret returns the master key that a [File] with these 32 random bytes holds.
// It is for a [Source] that gets them from elsewhere.
func FromSecret(secret [32]byte) (Key, error) {
	derived, err := hkdf.Key(sha256.New, secret[:], nil, "lethe master key v1", secretSize+8)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:secretSize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &localKey{id: hex.EncodeToString(derived[secretSize:]), aead: aead}, nil
}

func (k *localKey) ID() string { return k.id }

func (k *localKey) Wrap(_ context.Context, key, binding []byte) ([]byte, error) {
	return k.aead.Seal(nil, nil, key, binding), nil
}

func (k *localKey) Unwrap(_ context.Context, wrapped, binding []byte) ([]byte, error) {
	key, err := k.aead.Open(nil, nil, wrapped, binding)
	if err != nil {
		return nil, ErrUnwrap
	}
	return key, nil
}
