package lethe

import "github.com/lethe/lethe/internal/model"

// Errors to test for with [errors.Is]. No error quotes a personal value or a key.
var (
	// ErrInvalid is the caller's mistake: an event, query, cursor, period or name.
	// Trying again does not help.
	ErrInvalid = model.ErrInvalid
	// ErrNoStore means that [Options.MustExist] found no store. Check the path.
	ErrNoStore = model.ErrNoStore
	// ErrNoLog means that the store has no log of that name.
	ErrNoLog = model.ErrNoLog
	// ErrNewerStore asks for an upgrade of Lethe.
	ErrNewerStore = model.ErrNewerStore
	// ErrWrongMasterKey means that the master key is missing, or is not the one
	// that the store was made with. Supply that one; Lethe never makes another.
	ErrWrongMasterKey = model.ErrWrongMasterKey
	// ErrWrongArchive means that the archive is missing, empty or another store's.
	ErrWrongArchive = model.ErrWrongArchive
	// ErrBehindArchive means that the database has lost history that the archive
	// attests, as after a restore. The log serves no reads or writes, because
	// erased people could be readable again, until [Store.Recover] has run.
	ErrBehindArchive = model.ErrBehindArchive
	// ErrReadOnly refuses a write to a store opened with [Options.ReadOnly].
	ErrReadOnly = model.ErrReadOnly
	// ErrClosed refuses a write after [Store.Close].
	ErrClosed = model.ErrClosed
	// ErrKeyLost means that a subject's key is missing although nobody erased it.
	// Restore the key table from a backup, or call [Log.AcknowledgeLoss].
	ErrKeyLost = model.ErrKeyLost
	// ErrDamaged means that something stored is not as Lethe wrote it. The error
	// is a [*Fault]; [Log.Verify] finds the rest.
	ErrDamaged = model.ErrDamaged
	// ErrMissingProjection means that a prune or rebuild needs a projection that the
	// store declares and [Options.Projections] lacks. Run it from the application.
	ErrMissingProjection = model.ErrMissingProjection
	// ErrExpired means that events that are needed are past the archive's period, and gone.
	ErrExpired = model.ErrExpired
	// ErrHeld refuses to destroy a log while a hold stands. Release it first.
	ErrHeld = model.ErrHeld
	// ErrNoHold means that no hold with that id stands.
	ErrNoHold = model.ErrNoHold
	// ErrKeyReused means that [Log.Once] has an answer for the key, and it is to a request
	// with other content. Use a new key.
	ErrKeyReused = model.ErrKeyReused
	// ErrNeedsUnsealing refuses a search with Query.Pseudonyms whose term only a sealed
	// value could match. Name the person by their subject id.
	ErrNeedsUnsealing = model.ErrNeedsUnsealing
	// ErrUnknownPerson means that a name leads to no subject. That is also so for
	// the aliases of someone who was erased.
	ErrUnknownPerson = model.ErrUnknownPerson
)

// Errors to look into with [errors.As].
type (
	// EventError says which event was refused and why. It matches [ErrInvalid].
	EventError = model.EventError
	// AmbiguousError lists subjects that may be more than one person. Ask again
	// with subject ids, or with a source.
	AmbiguousError = model.AmbiguousError
	// ConflictError refuses an append to a stream that is not at the version
	// expected. Read the stream again, decide again, and append again.
	ConflictError = model.ConflictError
	// ProjectionError reports a projection that failed on an event. It wraps the
	// handler's own error.
	ProjectionError = model.ProjectionError
	// UnknownCommitError reports an append that may or may not have been stored.
	// Append the same events again with the ids that it lists.
	UnknownCommitError = model.UnknownCommitError
)
