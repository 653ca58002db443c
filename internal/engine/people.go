package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

// newPeople is what a transaction knows of, and adds to, the log's aliases.
type newPeople struct {
	// subjectOf gives the subject of each own alias that has been looked up or added,
	// or "" if it has none. pointers holds those added.
	subjectOf map[aliasName]string
	pointers  map[pointerName]bool
	// bindings are stored once the transaction commits.
	bindings []*binding
	// keys and aliases have not been sent yet.
	keys    []sqlstore.Key
	aliases []sqlstore.Alias
	// rehashed are the same aliases for a rotation that is under way.
	rehashed []sqlstore.Alias
}

func (p *newPeople) init() {
	if p.subjectOf == nil {
		p.subjectOf, p.pointers = map[aliasName]string{}, map[pointerName]bool{}
	}
}

// eachProposal visits the bindings of some batches that are not known to be stored.
func eachProposal(batches []*batch, visit func(*binding)) {
	for _, b := range batches {
		for i := range b.events {
			for _, proposal := range b.events[i].proposals {
				if !proposal.stored.Load() {
					visit(proposal)
				}
			}
		}
	}
}

// unknown returns the proposed subjects of some batches whose aliases have not been
// looked up. Someone else may have stored or beaten them since they were made.
func (p *newPeople) unknown(batches ...*batch) (own []*binding) {
	eachProposal(batches, func(b *binding) {
		if _, known := p.subjectOf[nameOf(b.row)]; b.row.Own && !known {
			own = append(own, b)
		}
	})
	return own
}

// learn takes the stored own aliases with the hashes of some proposals.
func (p *newPeople) learn(own []*binding, rows []sqlstore.Alias) {
	stored := byName(own, rows)
	for _, b := range own {
		p.init()
		// The same subject is from a commit that has only just ended, or whose outcome was unknown.
		if p.subjectOf[nameOf(b.row)] = stored[nameOf(b.row)].Subject; stored[nameOf(b.row)].Subject == b.owner.ID {
			b.stored.Store(true)
		}
	}
}

// lookUpPeople asks the database about a batch's proposals.
func (t *logTx) lookUpPeople(ctx context.Context, b *batch) error {
	p := &t.people
	if own := p.unknown(b); len(own) > 0 {
		rows, err := t.q.OwnAliases(ctx, t.aliasLog, hashesOf(own))
		if err != nil {
			return err
		}
		p.learn(own, rows)
	}
	var pointers []*binding
	eachProposal([]*batch{b}, func(pointer *binding) {
		// A subject that is not stored has no pointers, and this transaction's are known.
		if pointer.row.Own || p.pointers[pointer.pointerName()] {
			return
		}
		if _, asked := p.subjectOf[nameOf(pointer.subject.row)]; !asked || pointer.subject.stored.Load() {
			pointers = append(pointers, pointer)
		}
	})
	return t.loadPointers(ctx, pointers)
}

// stillValid reports false if there has been an erasure since a batch was
// prepared, or if someone else has given one of its people a subject first.
func (t *logTx) stillValid(ctx context.Context, b *batch) (bool, error) {
	if b.scope != t.scope {
		return false, nil
	}
	if err := t.lookUpPeople(ctx, b); err != nil {
		return false, err
	}
	valid := true
	// The batch may even disagree with itself, if the cache dropped a proposal under it.
	var inBatch map[aliasName]string
	eachProposal([]*batch{b}, func(proposal *binding) {
		if !proposal.row.Own {
			return
		}
		if inBatch == nil {
			inBatch = map[aliasName]string{}
		}
		name := nameOf(proposal.row)
		if inBatch[name] = cmp.Or(t.people.subjectOf[name], inBatch[name], proposal.owner.ID); inBatch[name] != proposal.owner.ID {
			t.store.caches.bindings.Remove(proposal.key)
			valid = false
		}
	})
	return valid, nil
}

// propose adds the subjects and aliases of an event that is being appended.
func (t *logTx) propose(proposals []*binding, tagger *tagger) error {
	p := &t.people
	for _, b := range proposals {
		if b.stored.Load() {
			continue
		}
		p.init()
		p.bindings = append(p.bindings, b)
		if subject := p.subjectOf[nameOf(b.row)]; b.row.Own && subject != "" && subject != b.owner.ID {
			return errors.New("an event was sealed under a key that would not be stored")
		} else if b.row.Own && subject != "" || !b.row.Own && p.pointers[b.pointerName()] {
			continue
		}
		row, err := t.aliasRow(b)
		if err != nil {
			return err
		}
		p.aliases = append(p.aliases, row)
		t.next.AliasSum += tagger.aliasSum(row)
		if t.keys.nextAlias != nil {
			t.rehash(row, b.key.alias, tagger)
		}
		if row.Own {
			p.subjectOf[nameOf(row)] = row.Subject
			p.keys = append(p.keys, sqlstore.Key{Purpose: seal.PurposeSubject, Subject: row.Subject, Wrapped: b.wrapped})
		} else {
			p.pointers[b.pointerName()] = true
		}
	}
	return nil
}

// rehash adds an alias to those that a rotation is building.
func (t *logTx) rehash(row sqlstore.Alias, alias model.Alias, tagger *tagger) {
	row.Hash = seal.LookupHash(t.keys.nextAlias, alias)
	t.people.rehashed = append(t.people.rehashed, row)
	t.next.NextSum += tagger.aliasSum(row)
}

func (t *logTx) flushPeople(ctx context.Context) error {
	keys, aliases, rehashed := t.people.keys, t.people.aliases, t.people.rehashed
	t.people.keys, t.people.aliases, t.people.rehashed = nil, nil, nil
	if err := t.tx.InsertKeys(ctx, t.number, keys); err != nil {
		return err
	}
	if err := t.tx.InsertAliases(ctx, -t.aliasLog, rehashed); err != nil {
		return err
	}
	return t.tx.InsertAliases(ctx, t.aliasLog, aliases)
}
