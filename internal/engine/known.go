package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"sync"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

// knownAtOnce people fill a generation of knownPeople, of which there are two.
const knownAtOnce = 100_000

// knownPeople caches the subjects of people whose aliases are all stored. It holds no
// pointers, so the garbage collector never reads it, however many it holds.
type knownPeople struct {
	mu           sync.RWMutex
	newer, older map[personDigest]knownPerson
}

// personDigest stands for a list of aliases in one scope.
type personDigest [16]byte

type knownPerson struct {
	log     sqlstore.LogNumber
	subject [ulid.EncodedSize]byte
	key     seal.Key
}

func (s *scope) digest(aliases []model.Alias) personDigest {
	message := binary.BigEndian.AppendUint64(make([]byte, 0, 256), uint64(s.salt))
	for _, alias := range aliases {
		message = seal.AppendField(seal.AppendField(seal.AppendField(message, string(alias.Kind)), alias.Source), alias.Value)
	}
	sum := sha256.Sum256(message)
	return personDigest(sum[:])
}

func (k *knownPeople) find(digest personDigest) (owner seal.Owner, found bool) {
	k.mu.RLock()
	person, isNewer := k.newer[digest]
	if found = isNewer; !found {
		person, found = k.older[digest]
	}
	k.mu.RUnlock()
	if !found {
		return owner, false
	}
	if owner = (seal.Owner{ID: string(person.subject[:]), Key: new(person.key)}); !isNewer {
		k.add(digest, person.log, owner, func() bool { return k.older[digest] == person })
	}
	return owner, true
}

// add asks isCurrent under its lock, so that it cannot put back whom an erasure has just dropped.
func (k *knownPeople) add(digest personDigest, log sqlstore.LogNumber, owner seal.Owner, isCurrent func() bool) {
	person := knownPerson{log: log, key: *owner.Key}
	copy(person.subject[:], owner.ID)
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(owner.ID) != len(person.subject) || !isCurrent() {
		return
	}
	if k.newer == nil || len(k.newer) == knownAtOnce {
		k.older, k.newer = k.newer, map[personDigest]knownPerson{}
	}
	k.newer[digest] = person
}

func (k *knownPeople) forget(log sqlstore.LogNumber) {
	k.mu.Lock()
	defer k.mu.Unlock()
	isOfLog := func(_ personDigest, person knownPerson) bool { return person.log == log }
	maps.DeleteFunc(k.newer, isOfLog)
	maps.DeleteFunc(k.older, isOfLog)
}
