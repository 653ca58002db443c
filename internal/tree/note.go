package tree

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"
	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe/internal/model"
)

// Origin names one history: a log of a store, in one epoch. It is the first line
// of the log's checkpoints, and the name of its key.
type Origin struct {
	StoreID, LogID string
	// Epoch starts at 1, and grows when a recovery has to give up events.
	Epoch int64
}

func (o Origin) String() string { return fmt.Sprintf("lethe/%s/%s/%d", o.StoreID, o.LogID, o.Epoch) }

func parseOrigin(name string) (origin Origin, ok bool) {
	parts := strings.Split(name, "/")
	if len(parts) != 4 {
		return Origin{}, false
	}
	_, storeErr := ulid.ParseStrict(parts[1])
	_, logErr := ulid.ParseStrict(parts[2])
	epoch, epochErr := strconv.ParseInt(parts[3], 10, 64)
	origin = Origin{parts[1], parts[2], epoch}
	return origin, errors.Join(storeErr, logErr, epochErr) == nil && origin.String() == name
}

// Verifier checks the notes of one origin.
type Verifier struct {
	Origin Origin
	// PublicKey is the verifier key, as C2SP signed notes write it.
	PublicKey string
	verifier  note.Verifier
}

// NewVerifier reads a verifier key.
func NewVerifier(publicKey string) (*Verifier, error) {
	publicKey = strings.TrimSpace(publicKey)
	if verifier, err := note.NewVerifier(publicKey); err == nil {
		if origin, ok := parseOrigin(verifier.Name()); ok {
			return &Verifier{origin, publicKey, verifier}, nil
		}
	}
	return nil, model.Invalidf("the public key is not a log's verifier key, as `lethe public-key` prints it")
}

// Signer signs the notes of one origin.
type Signer struct {
	*Verifier
	signer note.Signer
}

// NewSigner makes the signer of a 32-byte Ed25519 seed.
func NewSigner(origin Origin, seed *[ed25519.SeedSize]byte) (*Signer, error) {
	privateKey, publicKey, err := note.GenerateKey(bytes.NewReader(seed[:]), origin.String())
	if err != nil {
		return nil, err
	}
	verifier, err := NewVerifier(publicKey)
	if err != nil {
		return nil, err
	}
	signer, err := note.NewSigner(privateKey)
	return &Signer{verifier, signer}, err
}

// Checkpoint signs a state, which must be committed: a signature over a head that
// is then rolled back would be proof of a fork.
func (s *Signer) Checkpoint(state State) ([]byte, error) {
	body := log.Checkpoint{Origin: s.Origin.String(), Size: uint64(state.Size), Hash: state.Root[:]}
	return note.Sign(&note.Note{Text: string(body.Marshal())}, s.signer)
}

var strictBase64 = base64.StdEncoding.Strict()

// ErrSignature means that a note is not one that the log's key signed.
var ErrSignature = errors.New("it is not signed by the log's key")

// open returns a note's text. Notes that Lethe stored must be exact: base64 has
// spare bits, and a change to them should not go unseen.
func (v *Verifier) open(signed []byte) (string, error) {
	opened, err := note.Open(signed, note.VerifierList(v.verifier))
	if err != nil {
		return "", ErrSignature
	}
	for _, signature := range opened.Sigs {
		if _, err := strictBase64.DecodeString(signature.Base64); err != nil {
			return "", ErrSignature
		}
	}
	return opened.Text, nil
}

// OpenCheckpoint checks a checkpoint's signature and origin.
func (v *Verifier) OpenCheckpoint(signed []byte) (State, error) {
	text, err := v.open(signed)
	if err != nil {
		return State{}, err
	}
	var body log.Checkpoint
	if _, err := body.Unmarshal([]byte(text)); err != nil || body.Origin != v.Origin.String() ||
		len(body.Hash) != len(Hash{}) || body.Size > math.MaxInt64 {
		return State{}, errors.New("it is not a checkpoint of this log")
	}
	return State{int64(body.Size), Hash(body.Hash)}, nil
}

// PeekSize reads a checkpoint's size without checking it.
func PeekSize(signed []byte) (int64, error) {
	var body log.Checkpoint
	_, err := body.Unmarshal(signed)
	return int64(min(body.Size, math.MaxInt64)), err
}

// Statement is the body of a note other than a checkpoint.
type Statement interface {
	// Kind is the note's first line, which no origin can equal.
	Kind() string
}

// Sign writes a note of three lines: the kind, the origin, and the statement as JSON.
func (s *Signer) Sign(statement Statement, cosigners ...*Signer) ([]byte, error) {
	signers := []note.Signer{s.signer}
	for _, cosigner := range cosigners {
		signers = append(signers, cosigner.signer)
	}
	body, err := json.Marshal(statement)
	if err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%s\n%s\n", statement.Kind(), s.Origin, body)}, signers...)
}

// Open checks a note and reads it into statement, which is a pointer.
func (v *Verifier) Open(signed []byte, statement Statement) error {
	text, err := v.open(signed)
	if err != nil {
		return err
	}
	body, ok := strings.CutPrefix(text, fmt.Sprintf("%s\n%s\n", statement.Kind(), v.Origin))
	if !ok || json.Unmarshal([]byte(body), statement) != nil {
		return fmt.Errorf("it is not a %q note of this log", statement.Kind())
	}
	return nil
}

// HasSigned reports whether a note bears the key's signature, whatever its origin.
func (v *Verifier) HasSigned(signed []byte) bool {
	_, err := v.open(signed)
	return err == nil
}

// Peek reads a statement without checking it, to learn which key to check it with.
func Peek(signed []byte, statement Statement) error {
	if lines := bytes.SplitN(signed, []byte("\n"), 4); len(lines) < 4 || string(lines[0]) != statement.Kind() || json.Unmarshal(lines[2], statement) != nil {
		return fmt.Errorf("it is not a %q note", statement.Kind())
	}
	return nil
}
