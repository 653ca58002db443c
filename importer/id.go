package importer

import (
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"strconv"

	"github.com/lethe/lethe"
)

// fingerprint stands for an event's whole content, personal values included. At
// 96 bits, two of a billion events share one with a chance under 10^-11.
type fingerprint [12]byte

// fingerprintKey is random and lasts for one run, so that a fingerprint left on
// a disk says nothing about anyone.
type fingerprintKey [2]maphash.Seed

func newFingerprintKey() fingerprintKey {
	return fingerprintKey{maphash.MakeSeed(), maphash.MakeSeed()}
}

func (key fingerprintKey) of(text string) (f fingerprint) {
	binary.BigEndian.PutUint64(f[:], maphash.String(key[0], text))
	binary.BigEndian.PutUint32(f[8:], uint32(maphash.String(key[1], text)>>32))
	return f
}

// derivedID makes the id of a record that has none, from its clear fields and
// its number among the equal records of its file. Records that differ only in
// personal values share an id, and the log tells them apart: numbering them
// together would let the mending of one change the id of another.
type derivedID struct {
	content fingerprint
	digest  [16]byte
}

func deriveID(draft lethe.Draft, key fingerprintKey) derivedID {
	id := derivedID{content: key.of(draft.JSON())}
	digest := draft.ClearDigest()
	copy(id.digest[:], digest[:])
	return id
}

func (id *derivedID) text(occurrence uint32) string {
	text := append(hex.AppendEncode(make([]byte, 0, 48), id.digest[:]), '-')
	return string(strconv.AppendUint(text, uint64(occurrence), 10))
}
