package independent

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// The verifier and the reader panic at the first fault, and attempt makes that an
// error, so that their steps read like the page's.
type fault struct{ error }

func attempt(work func()) (err error) {
	defer func() {
		if caught := recover(); caught != nil {
			found, ok := caught.(fault)
			if !ok {
				panic(caught)
			}
			err = found.error
		}
	}()
	work()
	return nil
}

func need(ok bool, problem string) {
	if !ok {
		panic(fault{errors.New(problem)})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fault{err})
	}
	return value
}

func decode[T any](text []byte) (value T) {
	err := json.Unmarshal(text, &value)
	return must(value, err)
}

func field(texts ...string) (joined []byte) {
	for _, text := range texts {
		joined = append(binary.BigEndian.AppendUint32(joined, uint32(len(text))), text...)
	}
	return joined
}

func sum(parts ...[]byte) []byte {
	digest := sha256.Sum256(slices.Concat(parts...))
	return digest[:]
}

func mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(slices.Concat(parts...))
	return h.Sum(nil)
}

func decrypt(key, nonce, ciphertext, binding []byte) []byte {
	return must(must(cipher.NewGCM(must(aes.NewCipher(key)))).Open(nil, nonce, ciphertext, binding))
}

func decompress(packed []byte) []byte {
	decoder := must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(128<<20)))
	defer decoder.Close()
	return must(decoder.DecodeAll(packed, nil))
}

func unwrap(master, stored []byte, logID, purpose, subject string) []byte {
	derived := must(hkdf.Key(sha256.New, master, nil, "lethe master key v1", 40))
	wrapped, ok := bytes.CutPrefix(stored, append([]byte{1, 16}, hex.EncodeToString(derived[32:])...))
	need(ok && len(wrapped) > 12, "the key is not under this master key")
	return decrypt(derived[:32], wrapped[:12], wrapped[12:], field("lethe key v1", logID, purpose, subject))
}

// keyring holds the keys of a log's live owners.
type keyring map[string][]byte

func (k keyring) envelopeKey(logID string, salt []byte, owners []string) (key []byte, live bool) {
	var secret []byte
	for _, owner := range owners {
		if k[owner] == nil {
			return nil, false
		}
		secret = append(secret, k[owner]...)
	}
	info := field(append([]string{"lethe envelope v1", logID}, owners...)...)
	return must(hkdf.Key(sha256.New, secret, salt, string(info), 32)), len(owners) > 0
}

// openBox needs only the derived key, as someone does to whom one envelope is disclosed.
func openBox(key, box, binding []byte) []byte {
	ciphertext, ok := bytes.CutPrefix(box, sum([]byte("lethe commitment v1"), key))
	need(ok, "the commitment is to another key")
	padded := decrypt(key, make([]byte, 12), ciphertext, binding)
	need(len(padded) > 0 && len(padded)%32 == 0 && padded[0] <= 1, "bad padding or encoding")
	length, width := binary.Uvarint(padded[1:])
	content, padding := padded[1+width:][:length], padded[1+width:][length:]
	need(len(padding) < 32 && len(bytes.Trim(padding, "\x00")) == 0, "the padding is not zeros")
	if padded[0] == 1 {
		return decompress(content)
	}
	return content
}

type alias struct {
	Subject, Kind, Source string
	Own                   bool
}

func (a alias) open(keys keyring, logID string, sealed []byte) string {
	role := "points"
	if a.Own {
		role = "own"
	}
	key, _ := keys.envelopeKey(logID, sealed[:24], []string{a.Subject})
	return string(openBox(key, sealed[24:], field("lethe alias v1", a.Kind, a.Source, role)))
}

func keyedHash(key []byte, texts ...string) string {
	return base64.URLEncoding.EncodeToString(mac(key, field(texts...))[:18])
}

func (a alias) lookupHash(key []byte, value string) string {
	if a.Kind == "address" {
		return keyedHash(key, "address", value)
	}
	return keyedHash(key, "name", value)
}

type record struct {
	V          int
	Log        string
	Seq        uint64
	RecordedAt string `json:"recorded_at"`
	Event      json.RawMessage
	Salt       []byte
	Sealed     []struct {
		Owners []string
		Box    []byte
	}
}

func parseRecord(line string) record {
	r := decode[record]([]byte(line))
	need(r.V == 1 && len(r.Salt) == 24, "not a record of version 1")
	return r
}

var placeholder = regexp.MustCompile(`"\[sealed:(\d+)\.(\d+)\]"(:?)`)

// read returns a record's event as Lethe shows it.
func (k keyring) read(line string) string {
	r := parseRecord(line)
	values := make([][]string, len(r.Sealed))
	callerText := string(r.Event)
	for i, envelope := range r.Sealed {
		need(slices.IsSorted(envelope.Owners), "the owners are not sorted")
		if key, live := k.envelopeKey(r.Log, r.Salt, envelope.Owners); live {
			plaintext := string(openBox(key, envelope.Box, sum(r.Event)))
			values[i], callerText = strings.Split(plaintext, "\n"), callerText+plaintext
		}
	}
	redactedKeys := 0
	var splice func(text string) string
	splice = func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(found string) string {
			parts := placeholder.FindStringSubmatch(found)
			envelope, colon := values[must(strconv.Atoi(parts[1]))], parts[3]
			if envelope != nil {
				value := envelope[must(strconv.Atoi(parts[2]))]
				if value[0] == '"' {
					return value + colon
				}
				return splice(value)
			}
			for colon != "" {
				key := `"[redacted]":`
				if redactedKeys++; redactedKeys > 1 {
					key = fmt.Sprintf(`"[redacted] %d":`, redactedKeys)
				}
				if !strings.Contains(callerText, key) {
					return key
				}
			}
			return `"[redacted]"`
		})
	}
	return fmt.Sprintf(`{"seq":%d,"recorded_at":%q,%s`, r.Seq, r.RecordedAt, splice(string(r.Event))[1:])
}
