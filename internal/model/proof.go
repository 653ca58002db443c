package model

import "fmt"

// InclusionProof shows that a record is in the log that a checkpoint states.
type InclusionProof struct {
	Seq int64 `json:"seq"`
	// Record is the tree's leaf, byte for byte. Its personal values are sealed.
	Record string `json:"record"`
	// Hashes is the RFC 6962 audit path of leaf Seq-1.
	Hashes     [][]byte `json:"hashes"`
	Checkpoint string   `json:"checkpoint"`
}

// ConsistencyProof shows that the log that a checkpoint states extends the same
// log at an earlier size.
type ConsistencyProof struct {
	OldSize int64 `json:"old_size"`
	// Hashes is the RFC 6962 consistency proof.
	Hashes     [][]byte `json:"hashes"`
	Checkpoint string   `json:"checkpoint"`
}

// VerifyOptions adjust a verification.
type VerifyOptions struct {
	// PublicKey is the verifier key that the log must be signed with. Verifying
	// an archive alone needs it.
	PublicKey string
	// Checkpoint is a signed note kept from earlier, which the log must extend.
	Checkpoint []byte
	// Witnesses are the verifier keys of witnesses, each of which must have cosigned
	// the newest checkpoint, or for a bundle one that covers its events.
	Witnesses []string
	// AcceptOwnKey lets a bundle or a receipt be checked without PublicKey, with the key
	// that it holds itself. That shows it to be intact, and not who made it.
	AcceptOwnKey bool
	Progress     Progress
}

// Report is the outcome of a verification.
type Report struct {
	OK bool `json:"ok"`
	// Events counts the events checked, of which Archived are in Segments.
	Events      int64 `json:"events"`
	Archived    int64 `json:"archived"`
	Segments    int   `json:"segments"`
	Checkpoints int   `json:"checkpoints"`
	// Expired counts the first events, of which only the hashes were left to check.
	Expired int64 `json:"expired,omitempty"`
	// Losses are the events that recoveries gave up, and LostKeys the subjects whose keys
	// were given up. The log records both, so neither is a fault.
	Losses   []Loss   `json:"losses,omitempty"`
	LostKeys []string `json:"lost_keys,omitempty"`
	// Cosigned has an entry for each witness that was required and has cosigned.
	Cosigned []Cosigned `json:"cosigned,omitempty"`
	// OwnKey is set if a bundle or a receipt was checked only with this key, which it
	// supplied itself. Anyone could have made it.
	OwnKey string `json:"own_key,omitempty"`
	// Bundle or Receipt is what one that passed has proved.
	Bundle  *ProvedBundle  `json:"bundle,omitempty"`
	Receipt *ProvedReceipt `json:"receipt,omitempty"`
	// Faults are in the order of the history. Only the first 100 are kept.
	Faults []Fault `json:"faults"`
}

// Loss is a range of events that a recovery gave up. Those after Last, if there were any,
// were in no checkpoint yet. Their sequence numbers belong to other events in the next epoch.
type Loss struct {
	Epoch int64 `json:"epoch"`
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Fault is one thing that verification found wrong.
type Fault struct {
	// Seq is the first event concerned, if there is one.
	Seq int64 `json:"seq,omitempty"`
	// File is the archive's file concerned, if there is one.
	File    string `json:"file,omitempty"`
	Problem string `json:"problem"`
}

// Error names the place and the problem.
func (f *Fault) Error() string {
	switch {
	case f.File != "":
		return fmt.Sprintf("archive file %s: %s", f.File, f.Problem)
	case f.Seq != 0:
		return fmt.Sprintf("event %d: %s", f.Seq, f.Problem)
	}
	return f.Problem
}

// Is makes every fault match [ErrDamaged].
func (f *Fault) Is(target error) bool { return target == ErrDamaged }

// EventFault makes a fault about one event, or about the log if seq is zero.
func EventFault(seq int64, format string, args ...any) *Fault {
	return &Fault{Seq: seq, Problem: fmt.Sprintf(format, args...)}
}

// FileFault makes a fault about one of the archive's files.
func FileFault(name, format string, args ...any) *Fault {
	return &Fault{File: name, Problem: fmt.Sprintf(format, args...)}
}
