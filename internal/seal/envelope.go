// Package seal encrypts values under their owners' keys, and wraps those keys
// under the master key. docs/format.md specifies both.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"hash"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Sizes in bytes.
const (
	KeySize  = 32
	SaltSize = 24

	padTo = 32
	// Compressing less than compressFrom costs more time than it saves space.
	compressFrom = 1024
	// maxPlaintext is far above what an append within the limits can need.
	maxPlaintext = 512 << 20
)

// How a plaintext is encoded, in its first byte.
const (
	encodingRaw  = 0
	encodingZstd = 1
)

// ErrOpen means that an envelope was changed or moved, or that a key is wrong.
var ErrOpen = errors.New("the envelope does not open")

// Key is a subject's key, or one of a log's.
type Key [KeySize]byte

// NewKey returns a random key.
func NewKey() *Key {
	var key Key
	rand.Read(key[:])
	return &key
}

// String keeps a key out of anything printed.
func (Key) String() string { return "[key]" }

// GoString keeps a key out of anything printed.
func (k Key) GoString() string { return k.String() }

// Salt makes the keys of one record's envelopes single-use.
type Salt [SaltSize]byte

// NewSalt returns a random salt.
func NewSalt() (salt Salt) {
	rand.Read(salt[:])
	return salt
}

// Owner is one of those whose keys are all needed to open an envelope.
type Owner struct {
	ID  string
	Key *Key
}

// Envelope says what one ciphertext is sealed under and bound to. The same Salt
// and Owners must never seal twice: they fix the AES-GCM key, whose nonce is zero.
type Envelope struct {
	LogID string
	Salt  Salt
	// Owners are sorted by id.
	Owners []Owner
	// Binding is the associated data.
	Binding []byte
}

var zeroNonce [12]byte

// AppendField appends text with its length before it, so that fields cannot run
// into each other.
func AppendField(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// hashSet gives HKDF the same few hash states each time. Making them anew for every
// envelope is a tenth of all that a bulk append allocates.
type hashSet struct {
	states []hash.Hash
	used   int
}

var hashPool = sync.Pool{New: func() any { return &hashSet{} }}

func (h *hashSet) next() hash.Hash {
	if h.used == len(h.states) {
		h.states = append(h.states, sha256.New())
	}
	state := h.states[h.used]
	h.used++
	state.Reset()
	return state
}

// EnvelopeKey opens one envelope, and says nothing of its owners' keys or of any other.
type EnvelopeKey Key

// Key derives the envelope's own key.
func (e *Envelope) Key() (*EnvelopeKey, error) {
	secret := make([]byte, 0, 4*KeySize)
	info := AppendField(AppendField(make([]byte, 0, 192), "lethe envelope v1"), e.LogID)
	for _, owner := range e.Owners {
		secret = append(secret, owner.Key[:]...)
		info = AppendField(info, owner.ID)
	}
	hashes := hashPool.Get().(*hashSet)
	key, err := hkdf.Key(hashes.next, secret, e.Salt[:], string(info), KeySize)
	hashes.used = 0
	hashPool.Put(hashes)
	if err != nil {
		return nil, err
	}
	return (*EnvelopeKey)(key), nil
}

// commitment pins the key, because AES-GCM alone lets one ciphertext open under two.
// It can be checked by someone who is shown this key alone.
func (k *EnvelopeKey) commitment() [sha256.Size]byte {
	return sha256.Sum256(append(append(make([]byte, 0, 64), "lethe commitment v1"...), k[:]...))
}

// Fits reports whether a box commits to the key.
func (k *EnvelopeKey) Fits(box []byte) bool {
	commitment := k.commitment()
	return len(box) >= len(commitment) && subtle.ConstantTimeCompare(box[:len(commitment)], commitment[:]) == 1
}

func (k *EnvelopeKey) aead() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPlaintext))
	})
)

// Seal appends the commitment, the ciphertext and its tag to dst.
func (e *Envelope) Seal(dst, plaintext []byte) ([]byte, error) {
	if len(e.Owners) == 0 {
		return nil, errors.New("an envelope needs an owner")
	}
	key, err := e.Key()
	if err != nil {
		return nil, err
	}
	aead, err := key.aead()
	if err != nil {
		return nil, err
	}
	encoding := byte(encodingRaw)
	if len(plaintext) >= compressFrom {
		encoder, err := compressor()
		if err != nil {
			return nil, err
		}
		if packed := encoder.EncodeAll(plaintext, nil); len(packed)+padTo <= len(plaintext) {
			encoding, plaintext = encodingZstd, packed
		}
	}
	commitment := key.commitment()
	dst = append(dst, commitment[:]...)
	start := len(dst)
	dst = binary.AppendUvarint(append(dst, encoding), uint64(len(plaintext)))
	dst = append(dst, plaintext...)
	dst = append(dst, make([]byte, (padTo-(len(dst)-start)%padTo)%padTo)...)
	return aead.Seal(dst[:start], zeroNonce[:], dst[start:], e.Binding), nil
}

// Open returns the plaintext of what Seal made, or [ErrOpen]. It overwrites box.
func (e *Envelope) Open(box []byte) ([]byte, error) {
	key, err := e.Key()
	if err != nil {
		return nil, err
	}
	return key.Open(box, e.Binding)
}

// Open is [Envelope.Open] for someone who has only this key.
func (k *EnvelopeKey) Open(box, binding []byte) ([]byte, error) {
	if !k.Fits(box) {
		return nil, ErrOpen
	}
	aead, err := k.aead()
	if err != nil {
		return nil, err
	}
	box = box[sha256.Size:]
	padded, err := aead.Open(box[:0], zeroNonce[:], box, binding)
	if err != nil || len(padded) == 0 {
		return nil, ErrOpen
	}
	length, width := binary.Uvarint(padded[1:])
	if width <= 0 || length > uint64(len(padded)-1-width) {
		return nil, ErrOpen
	}
	plaintext := padded[1+width:][:length]
	switch padded[0] {
	case encodingRaw:
		return plaintext, nil
	case encodingZstd:
		decoder, err := decompressor()
		if err != nil {
			return nil, err
		}
		if plaintext, err = decoder.DecodeAll(plaintext, nil); err == nil {
			return plaintext, nil
		}
	}
	return nil, ErrOpen
}

// SealSalted seals outside a record: it returns a fresh salt, and then the box.
func (e Envelope) SealSalted(plaintext []byte) ([]byte, error) {
	e.Salt = NewSalt()
	return e.Seal(append(make([]byte, 0, 112+len(plaintext)), e.Salt[:]...), plaintext)
}

// OpenSalted returns the plaintext of what SealSalted made, or [ErrOpen].
func (e Envelope) OpenSalted(sealed []byte) ([]byte, error) {
	if len(sealed) < SaltSize {
		return nil, ErrOpen
	}
	e.Salt = Salt(sealed)
	return e.Open(bytes.Clone(sealed[SaltSize:]))
}
