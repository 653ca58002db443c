package engine

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// head is a head row whose HMAC was checked. Copies share the tree's hashes, so
// only a clone of tree is appended to.
type head struct {
	sqlstore.Head
	tree tree.Frontier
}

func newToken() int64 {
	var token [8]byte
	rand.Read(token[:])
	return int64(binary.BigEndian.Uint64(token[:]))
}

// cacheToken changes whenever cached keys stop being valid.
func (h *head) cacheToken() int64 { return h.Token + h.KeyChanges }

func (h *head) retention() model.Retention {
	second := model.Period(time.Second)
	return model.Retention{Keep: model.Period(h.KeepSeconds) * second, LateWindow: model.Period(h.LateSeconds) * second}
}

func (h *head) setRetention(policy model.Retention) {
	second := model.Period(time.Second)
	h.KeepSeconds, h.LateSeconds = int64(policy.Keep/second), int64(policy.LateWindow/second)
}

func (l *Log) headMAC(row *sqlstore.Head) []byte {
	message := seal.AppendField(seal.AppendField(seal.AppendField(make([]byte, 0, 1024), "lethe head v1"), l.id), l.name)
	for _, number := range row.Numbers() {
		message = binary.BigEndian.AppendUint64(message, uint64(*number))
	}
	mac := hmac.New(sha256.New, l.keys.head[:])
	mac.Write(append(message, row.Frontier...))
	return mac.Sum(nil)
}

// sealHead returns the row to store.
func (l *Log) sealHead(h *head) *sqlstore.Head {
	h.Size, h.Frontier = h.tree.Size(), h.tree.Bytes()
	h.MAC = l.headMAC(&h.Head)
	return &h.Head
}

// openHead checks a row before anything is built on it, so that an honest write
// cannot bless what someone put in the database.
func (l *Log) openHead(row *sqlstore.Head) (head, error) {
	if row == nil {
		return head{}, model.EventFault(0, "the head of log %q is missing", l.name)
	}
	frontier, err := tree.NewFrontier(row.Size, row.Frontier)
	// The signer was made for the epoch that the row had then, before any check.
	if err != nil || row.Epoch != l.signer.Origin.Epoch || !hmac.Equal(row.MAC, l.headMAC(row)) {
		return head{}, model.EventFault(0, "the head of log %q was changed outside Lethe", l.name)
	}
	return head{*row, frontier}, nil
}

func (l *Log) readHead(ctx context.Context, q sqlstore.Queries) (head, error) {
	row, err := q.Head(ctx, l.number)
	if err != nil {
		return head{}, err
	}
	return l.openHead(row)
}

// tagger makes the keyed tag of each row. The tree proves the whole history; the
// tag lets one row be trusted alone, and a changed one be named.
type tagger struct {
	mac    hash.Hash
	buffer [1 + sha256.Size]byte
}

func (l *Log) newTagger() *tagger { return &tagger{mac: hmac.New(sha256.New, l.keys.head[:])} }

func (t *tagger) tag(leaf tree.Hash) int64 {
	t.buffer[0] = 1 // a head's message starts with 0
	copy(t.buffer[1:], leaf[:])
	t.mac.Reset()
	t.mac.Write(t.buffer[:])
	return int64(binary.BigEndian.Uint64(t.mac.Sum(t.buffer[:0])))
}

// aliasSum adds up the aliases' shares of [sqlstore.Head.AliasSum].
func (t *tagger) aliasSum(aliases ...sqlstore.Alias) (sum int64) {
	for _, alias := range aliases {
		message := []byte{2}
		for _, field := range []string{alias.Subject, alias.Hash, string(alias.Kind), alias.Source} {
			message = seal.AppendField(message, field)
		}
		t.mac.Reset()
		t.mac.Write(message)
		sum += int64(binary.BigEndian.Uint64(t.mac.Sum(t.buffer[:0])))
	}
	return sum
}

func forgedRow(seq int64) *model.Fault {
	return model.EventFault(seq, "its row was changed or written outside Lethe")
}
