package engine

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// head is a head row whose HMAC was checked. Copies share the tree's hashes, so
// only a clone of tree is appended to.
type head struct {
	sqlstore.Head
	tree tree.Frontier
	era  *era
}

// The phases of a head. In any but the first, the log serves nothing.
const (
	inService = iota
	// A recovery adopts segments, and then begins an epoch and mends the rest.
	adopting
	mending
	destroying
)

func newToken() int64 {
	var token [8]byte
	rand.Read(token[:])
	return int64(binary.BigEndian.Uint64(token[:]))
}

// cacheToken changes whenever cached keys stop being valid. Its parts stay apart, so that
// the one outside the MAC cannot undo a change of the other.
type cacheToken struct {
	token      int64
	keyChanges sqlstore.KeyChanges
}

func (h *head) cacheToken() cacheToken { return cacheToken{h.Token, h.KeyChanges} }

func (h *head) retention() model.Retention {
	second := model.Period(time.Second)
	return model.Retention{
		Keep: model.Period(h.KeepSeconds) * second, LateWindow: model.Period(h.LateSeconds) * second,
		ArchiveKeep: model.Period(h.ArchiveSeconds) * second, ContextKeep: model.Period(h.ContextSeconds) * second,
	}
}

func (h *head) setRetention(policy model.Retention) {
	second := model.Period(time.Second)
	h.KeepSeconds, h.LateSeconds = int64(policy.Keep/second), int64(policy.LateWindow/second)
	h.ArchiveSeconds, h.ContextSeconds = int64(policy.ArchiveKeep/second), int64(policy.ContextKeep/second)
}

func (l *Log) headMAC(row *sqlstore.Head) []byte {
	message := seal.AppendField(seal.AppendField(seal.AppendField(make([]byte, 0, 1024), "lethe head v1"), l.id), l.name)
	for _, number := range row.Numbers() {
		message = binary.BigEndian.AppendUint64(message, uint64(*number))
	}
	mac := hmac.New(sha256.New, l.headKey[:])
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
func (l *Log) openHead(ctx context.Context, q sqlstore.Queries, row *sqlstore.Head) (head, error) {
	if row == nil {
		return head{}, l.explainHead(ctx, q, "is missing")
	}
	frontier, err := tree.NewFrontier(row.Size, row.Frontier)
	if err != nil || !hmac.Equal(row.MAC, l.headMAC(row)) {
		return head{}, l.explainHead(ctx, q, "was changed outside Lethe")
	}
	e, err := l.eraOf(ctx, q, eraID{row.Epoch, row.AliasEra, row.KeyChanges.Copy()})
	return head{*row, frontier, e}, err
}

// explainHead tells a bad head from a log that has been destroyed, or that a restored
// database never had.
func (l *Log) explainHead(ctx context.Context, q sqlstore.Queries, problem string) error {
	if row, err := q.Log(ctx, l.name); err != nil {
		return err
	} else if row != nil && row.ID == l.id {
		return model.EventFault(0, "the head of log %q %s", l.name, problem)
	}
	l.store.forget(l)
	markers, err := l.store.markers(ctx, l.name)
	if slices.Contains(markers, segment.Marker{Name: l.name, ID: l.id}) {
		return behindArchive(fmt.Sprintf("the archive holds a log %q that the database does not", l.name))
	}
	return cmp.Or(err, fmt.Errorf("%w: %q", model.ErrNoLog, l.name))
}

func (l *Log) readHead(ctx context.Context, q sqlstore.Queries) (h head, err error) {
	// A rotation may destroy an era's keys between the two reads.
	for range 2 {
		var row *sqlstore.Head
		if row, err = q.Head(ctx, l.number); err == nil {
			h, err = l.openHead(ctx, q, row)
		}
		if !errors.Is(err, model.ErrKeyLost) {
			break
		}
	}
	return h, err
}

// tagger makes the keyed tag of each row. The tree proves the whole history; the
// tag lets one row be trusted alone, and a changed one be named.
type tagger struct {
	mac    hash.Hash
	buffer [1 + sha256.Size]byte
}

func (l *Log) newTagger() *tagger { return &tagger{mac: hmac.New(sha256.New, l.headKey[:])} }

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
		sum += t.share(2, alias.Subject, alias.Hash, string(alias.Kind), alias.Source)
	}
	return sum
}

// holdSum adds up the rows' shares of [sqlstore.Head.HoldSum].
func (t *tagger) holdSum(rows []sqlstore.Hold) (sum int64) {
	for _, row := range rows {
		sum += t.share(3, row.ID, row.Subject, strconv.FormatInt(row.Seq, 10))
	}
	return sum
}

func (t *tagger) share(kind byte, fields ...string) int64 {
	message := []byte{kind}
	for _, field := range fields {
		message = seal.AppendField(message, field)
	}
	t.mac.Reset()
	t.mac.Write(message)
	return int64(binary.BigEndian.Uint64(t.mac.Sum(t.buffer[:0])))
}

func forgedRow(seq int64) *model.Fault {
	return model.EventFault(seq, "its row was changed or written outside Lethe")
}
