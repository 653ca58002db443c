package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// People and erasure.
type (
	// Who names a person, by aliases or subject ids.
	Who = model.Who
	// Person is what a log holds about someone.
	Person = model.Person
	// Subject is a person as one source knows them.
	Subject = model.Subject
	// SubjectState is the state of a subject's key.
	SubjectState = model.SubjectState
	// Alias leads to a subject: an id, a login or an e-mail address.
	Alias = model.Alias
	// AliasKind says which of those an alias is.
	AliasKind = model.AliasKind
	// Receipt records an erasure. It holds nothing personal.
	Receipt = model.Receipt
	// ReceiptState says how far an erasure has come.
	ReceiptState = model.ReceiptState
)

// The kinds of [Alias].
const (
	AliasID      = model.AliasID      // an id in one source
	AliasLogin   = model.AliasLogin   // a login in one source
	AliasAddress = model.AliasAddress // an e-mail address, in any source
	AliasSelf    = model.AliasSelf    // the id of a subject from [Tx.NewSubject]
)

// The states of a [Subject].
const (
	SubjectLive    = model.SubjectLive
	SubjectErased  = model.SubjectErased
	SubjectLost    = model.SubjectLost    // the key is missing, and nobody erased it
	SubjectDamaged = model.SubjectDamaged // the key is present and does not unwrap
)

// The states of a [Receipt].
const (
	ReceiptComplete = model.ReceiptComplete // every step is done
	ReceiptPending  = model.ReceiptPending  // a step is left, which the receipt's Waiting names
	ReceiptHeld     = model.ReceiptHeld     // it runs when the last hold in its way is released
)

// Person reports what the log holds about someone, which is what [Log.Erase]
// would erase. It fails with [ErrUnknownPerson] if a name leads to nobody.
func (l *Log) Person(ctx context.Context, who Who) (Person, error) {
	return l.engine.Person(ctx, who)
}

// Erase destroys a person's keys and aliases, in one transaction with the event
// that records it. It cannot be undone. The reason is optional and is sealed;
// one that mentions the person is erased with them.
//
// It fails with [ErrUnknownPerson] or an [*AmbiguousError] and changes nothing.
// Erasing by subject id again returns the same receipt. While a hold is in the way,
// only the request is recorded, and the receipt says so.
func (l *Log) Erase(ctx context.Context, who Who, reason string) (Receipt, error) {
	return l.engine.Erase(ctx, who, reason)
}

// WaitingErasures lists the subjects whose erasure has been requested, and has not run yet.
func (l *Log) WaitingErasures(ctx context.Context) ([]string, error) {
	return l.engine.WaitingErasures(ctx)
}
