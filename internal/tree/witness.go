package tree

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe/internal/model"
)

// Witness checks one witness's cosignatures.
type Witness struct {
	note.Verifier
	Key string
}

// NewWitness reads a witness's verifier key.
func NewWitness(key string) (*Witness, error) {
	key = strings.TrimSpace(key)
	verifier, err := cosignature.NewVerifierForCosignatureV1(key)
	if err != nil || strings.HasPrefix(key, "PRIVATE+") {
		return nil, model.Invalidf("a witness's key is a verifier key, of the form NAME+HASH+KEY")
	}
	return &Witness{verifier, key}, nil
}

// NewWitnesses reads several.
func NewWitnesses(keys []string) (witnesses []*Witness, err error) {
	witnesses = make([]*Witness, len(keys))
	for i := 0; err == nil && i < len(keys); i++ {
		witnesses[i], err = NewWitness(keys[i])
	}
	return witnesses, err
}

// Cosignature returns the witness's signature line in a note, and the time that it states.
func (w *Witness) Cosignature(signed []byte) (line string, at time.Time, err error) {
	opened, err := note.Open(signed, note.VerifierList(w))
	if err == nil {
		_, err = strictBase64.DecodeString(opened.Sigs[0].Base64)
	}
	if err != nil {
		return "", at, fmt.Errorf("it is not cosigned by the key of witness %s", w.Name())
	}
	at, err = cosignature.CoSigV1Timestamp(opened.Sigs[0])
	return "— " + w.Name() + " " + opened.Sigs[0].Base64 + "\n", at.UTC(), err
}

// AppendExtension writes a consistency proof as c2sp.org/tlog-witness has it.
func AppendExtension(dst []byte, oldSize int64, path [][]byte, checkpoint []byte) []byte {
	dst = fmt.Appendf(dst, "old %d\n", oldSize)
	for _, hash := range path {
		dst = append(base64.StdEncoding.AppendEncode(dst, hash), '\n')
	}
	return append(append(dst, '\n'), checkpoint...)
}

// ParseExtension reads what [AppendExtension] wrote.
func ParseExtension(text []byte) (oldSize int64, path [][]byte, checkpoint []byte, err error) {
	proof, checkpoint, _ := bytes.Cut(text, []byte("\n\n"))
	lines := strings.Split(string(proof), "\n")
	// What does not parse is not written back the same.
	oldSize, _ = strconv.ParseInt(strings.TrimPrefix(lines[0], "old "), 10, 64)
	for _, line := range lines[1:] {
		hash, _ := strictBase64.DecodeString(line)
		path = append(path, hash)
	}
	if oldSize < 0 || !bytes.Equal(text, AppendExtension(nil, oldSize, path, checkpoint)) {
		err = errors.New("it is not a consistency proof and a checkpoint")
	}
	return oldSize, path, checkpoint, err
}
