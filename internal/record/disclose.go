package record

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/lethe/lethe/internal/seal"
)

// Disclosure is an envelope's own key in base64, or the reason that there is none.
type Disclosure string

const (
	disclosedErased Disclosure = "erased"
	disclosedLost   Disclosure = "lost"
)

// Disclose returns a disclosure for each envelope. None gives away an owner's key.
func (r *Record) Disclose(keys Keys) ([]Disclosure, error) {
	salt, err := r.decodeSalt()
	if err != nil {
		return nil, err
	}
	disclosures := make([]Disclosure, len(r.Envelopes))
	for i, stored := range r.Envelopes {
		envelope := seal.Envelope{LogID: r.LogID, Salt: salt}
		for _, id := range stored.Owners {
			if err := keys[id].Err; err != nil {
				return nil, err
			}
			envelope.Owners = append(envelope.Owners, seal.Owner{ID: id, Key: keys[id].Key})
		}
		switch {
		case len(stored.Owners) == 0 || slices.ContainsFunc(stored.Owners, func(id string) bool { return keys[id].Erased && !keys[id].GivenUp }):
			disclosures[i] = disclosedErased
		case slices.ContainsFunc(stored.Owners, func(id string) bool { return keys[id].Key == nil }):
			disclosures[i] = disclosedLost
		default:
			key, err := envelope.Key()
			if err != nil {
				return nil, err
			}
			if box, err := base64.StdEncoding.DecodeString(stored.box); err != nil || !key.Fits(box) {
				return nil, seal.ErrOpen
			}
			disclosures[i] = Disclosure(base64.StdEncoding.EncodeToString(key[:]))
		}
	}
	return disclosures, nil
}

// OpenDisclosed opens the record with what [Record.Disclose] returned.
func (r *Record) OpenDisclosed(disclosures []Disclosure) (*Opened, error) {
	if len(disclosures) != len(r.Envelopes) {
		return nil, seal.ErrOpen
	}
	opened := &Opened{Record: r, values: make([][]string, len(r.Envelopes))}
	binding := sha256.Sum256([]byte(r.Event))
	for i, disclosure := range disclosures {
		if disclosure == disclosedErased || disclosure == disclosedLost {
			opened.Erased, opened.KeyLost = opened.Erased || disclosure == disclosedErased, opened.KeyLost || disclosure == disclosedLost
			continue
		}
		key, keyErr := base64.StdEncoding.DecodeString(string(disclosure))
		box, boxErr := base64.StdEncoding.DecodeString(r.Envelopes[i].box)
		if keyErr != nil || boxErr != nil || len(key) != seal.KeySize {
			return nil, seal.ErrOpen
		}
		plaintext, err := (*seal.EnvelopeKey)(key).Open(box, binding[:])
		if err != nil {
			return nil, err
		}
		opened.values[i] = splitValues(plaintext)
	}
	return opened, nil
}

// Sealed returns the record as it reads with no key at all.
func (r *Record) Sealed() *Opened {
	opened := &Opened{Record: r, values: make([][]string, len(r.Envelopes)), withheld: map[uint64]bool{}}
	for i, envelope := range r.Envelopes {
		neverStored := len(envelope.Owners) == 0
		opened.withheld[uint64(i)], opened.Erased = !neverStored, opened.Erased || neverStored
	}
	return opened
}
