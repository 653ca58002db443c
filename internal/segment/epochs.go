package segment

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// Why an epoch began.
const (
	CauseRecovery  = "recovery"
	CauseKeyChange = "key_change"
)

// EpochNote begins an epoch. The new key signs it, and so does the old one if it can.
type EpochNote struct {
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
	// Size and Root are the history that goes on.
	Size int64  `json:"size"`
	Root []byte `json:"root"`
	// LostThrough, if it is above Size, is the last event that the old epoch had stated.
	LostThrough int64  `json:"lost_through"`
	PublicKey   string `json:"public_key"`
	PreviousKey string `json:"previous_key"`
}

// Kind implements [tree.Statement].
func (EpochNote) Kind() string { return "lethe epoch v1" }

// Epoch is one that has ended.
type Epoch struct {
	*tree.Verifier
	// Next is the note of the epoch after it, and Signed its bytes.
	Next   EpochNote
	Signed []byte
	// Vouched reports that this epoch's key has signed Next.
	Vouched bool
}

func epochName(logID string, epoch int64) string { return epochFolder(logID, epoch) + "epoch" }

// NewFiles returns the files of a log whose current key is known. note gives the note that
// began an epoch; each names the key before it, so all are authentic.
func NewFiles(files archive.Archive, current *tree.Verifier, note func(epoch int64) ([]byte, error)) (Files, error) {
	f := Files{Archive: files, Verifier: current}
	for later := current; later.Origin.Epoch > 1; later = f.Earlier[0].Verifier {
		signed, err := note(later.Origin.Epoch)
		if err != nil {
			return f, err
		}
		ended, err := openEpoch(later, signed)
		if err != nil {
			return f, err
		}
		f.Earlier = slices.Insert(f.Earlier, 0, ended)
	}
	return f, nil
}

// openEpoch returns the epoch that a later one's note ends.
func openEpoch(later *tree.Verifier, signed []byte) (Epoch, error) {
	ended, want := Epoch{Signed: signed}, later.Origin
	want.Epoch--
	err := later.Open(signed, &ended.Next)
	if err == nil {
		ended.Verifier, err = tree.NewVerifier(ended.Next.PreviousKey)
	}
	if err != nil || ended.Origin != want || ended.Next.PublicKey != later.PublicKey || len(ended.Next.Root) != len(tree.Hash{}) {
		return Epoch{}, model.FileFault(epochName(want.LogID, later.Origin.Epoch), "is not the note with which the log's key began this epoch")
	}
	ended.Vouched = ended.HasSigned(signed)
	return ended, nil
}

// Follow returns the files as of the archive's newest epoch. Each key must have vouched
// for the next.
func (f Files) Follow(ctx context.Context) (Files, error) {
	for {
		if later, err := f.HasLaterEpoch(ctx); err != nil || !later {
			return f, err
		}
		name := epochName(f.Origin.LogID, f.Origin.Epoch+1)
		signed, err := read(ctx, f.Archive, name, maxNoteBytes)
		if err != nil {
			return f, err
		}
		var claimed EpochNote
		if tree.Peek(signed, &claimed) != nil || !f.HasSigned(signed) {
			return f, unvouched(name)
		}
		next, err := tree.NewVerifier(claimed.PublicKey)
		if err != nil {
			return f, unvouched(name)
		}
		ended, err := openEpoch(next, signed)
		if err != nil || ended.PublicKey != f.PublicKey {
			return f, unvouched(name)
		}
		f = Files{f.Archive, next, append(slices.Clip(f.Earlier), ended)}
	}
}

func unvouched(name string) *model.Fault {
	return model.FileFault(name, "the key before it has not signed it, so an earlier public key cannot vouch for what follows")
}

// Trusts returns a fault unless a public key is the current one, or leads to it.
func (f Files) Trusts(publicKey string) *model.Fault {
	at := slices.IndexFunc(f.Earlier, func(epoch Epoch) bool { return epoch.PublicKey == publicKey })
	if at < 0 && publicKey != f.PublicKey {
		return model.EventFault(0, "the log is not signed with the public key given")
	}
	for ; 0 <= at && at < len(f.Earlier); at++ {
		if !f.Earlier[at].Vouched {
			return unvouched(epochName(f.Origin.LogID, f.Earlier[at].Origin.Epoch+1))
		}
	}
	return nil
}

// PutEpochs stores the notes of all epochs. They come before any other file of theirs.
func (f Files) PutEpochs(ctx context.Context) error {
	for _, ended := range f.Earlier {
		if err := put(ctx, f.Archive, epochName(f.Origin.LogID, ended.Origin.Epoch+1), ended.Signed); err != nil {
			return err
		}
	}
	return nil
}

// checkEpochs compares the archive's notes with those that the files were made from.
func (f Files) checkEpochs(ctx context.Context) error {
	for _, ended := range f.Earlier {
		name := epochName(f.Origin.LogID, ended.Origin.Epoch+1)
		if stored, err := read(ctx, f.Archive, name, maxNoteBytes); err != nil {
			return err
		} else if !bytes.Equal(stored, ended.Signed) {
			return model.FileFault(name, "is not the note with which this epoch began")
		}
	}
	return nil
}

// Losses lists what recoveries gave up.
func (f Files) Losses() (losses []model.Loss) {
	for _, ended := range f.Earlier {
		if ended.Next.LostThrough > ended.Next.Size {
			losses = append(losses, model.Loss{Epoch: ended.Origin.Epoch, First: ended.Next.Size + 1, Last: ended.Next.LostThrough})
		}
	}
	return losses
}

// epochs yields the files of each epoch alone, the newest first, with the last event that
// its history shares with today's.
func (f Files) epochs() iter.Seq2[Files, int64] {
	return func(yield func(Files, int64) bool) {
		end := int64(MaxLogSize)
		more := yield(Files{Archive: f.Archive, Verifier: f.Verifier}, end)
		for i := len(f.Earlier) - 1; more && i >= 0; i-- {
			end = min(end, f.Earlier[i].Next.Size)
			more = yield(Files{Archive: f.Archive, Verifier: f.Earlier[i].Verifier}, end)
		}
	}
}

// End returns the last event that an epoch's history shares with today's.
func (f Files) End(number int64) int64 {
	for epoch, end := range f.epochs() {
		if epoch.Origin.Epoch == number {
			return end
		}
	}
	return 0
}

// find returns a note from the newest epoch that has it, unless the last event that it
// speaks of was given up.
func (f Files) find[Note any](open func(Files) (note Note, last int64, err error)) (none Note, missing error) {
	for epoch, end := range f.epochs() {
		note, last, err := open(epoch)
		switch {
		case err == nil && last <= end:
			return note, nil
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return none, err
		case missing == nil:
			missing = err
		}
	}
	return none, missing
}

// AllNotices returns the notices of every epoch, also of events that were given up.
func (f Files) AllNotices(ctx context.Context) (erasures []ErasureNotice, events []Event, err error) {
	for epoch := range f.epochs() {
		some, err := readEach(ctx, epoch.listErasures, epoch.ErasureNotice)
		if err != nil {
			return nil, nil, err
		}
		others, err := readEach(ctx, epoch.ListEventNotices, epoch.NoticedEvent)
		if err != nil {
			return nil, nil, err
		}
		erasures, events = append(some, erasures...), append(others, events...)
	}
	return erasures, events, nil
}

// ErasureNotices returns those of today's history, in order.
func (f Files) ErasureNotices(ctx context.Context) ([]ErasureNotice, error) {
	return readEach(ctx, f.listErasures, f.ErasureNotice)
}

func readEach[Note any](ctx context.Context, list func(context.Context) ([]int64, error), open func(context.Context, int64) (Note, error)) ([]Note, error) {
	seqs, err := list(ctx)
	notes := make([]Note, len(seqs))
	for i := 0; err == nil && i < len(seqs); i++ {
		notes[i], err = open(ctx, seqs[i])
	}
	return notes, err
}
