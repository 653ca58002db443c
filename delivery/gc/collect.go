package gc

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/internal/ledger"
)

// Outcome is what became of one delivery.
type Outcome string

// The outcomes. Only Collected changed anything.
const (
	// Collected was shrunk by this run.
	Collected Outcome = "collected"
	// AlreadyCollected has a tombstone that agrees with its source.
	AlreadyCollected Outcome = "already_collected"
	// Unacknowledged has nothing to shrink.
	Unacknowledged Outcome = "unacknowledged"
	// OtherDirectory was issued to another directory than the one that was scanned.
	OtherDirectory Outcome = "other_directory"
	// Alive has a secret that is not dead.
	Alive Outcome = "alive"
	// Waiting is dead, and within a period of the policy.
	Waiting Outcome = "waiting"
	// FilesRemain has one of its three files. Acknowledging it again removes them.
	FilesRemain Outcome = "files_remain"
	// Failed is explained by the run's error. It may have been collected all the same.
	Failed Outcome = "failed"
)

// Result is the outcome for one delivery.
type Result struct {
	Mutation string  `json:"mutation"`
	Outcome  Outcome `json:"outcome"`
	// Until is when the wait of one that is Waiting ends.
	Until time.Time `json:"until,omitzero"`
}

// Evidence says that a scan of a directory found none of a delivery's files.
type Evidence struct {
	Device    uint64    `json:"device"`
	Inode     uint64    `json:"inode"`
	Kind      string    `json:"kind"`
	Mutation  string    `json:"mutation"`
	ScannedAt time.Time `json:"scanned_at"`
}

// Tombstone is what stays of an acknowledgement.
type Tombstone struct {
	Version int `json:"version"`
	// Mutation is the delivery's, and OwnMutation the command's.
	Mutation       string    `json:"mutation"`
	OwnMutation    string    `json:"own_mutation"`
	Kind           string    `json:"kind"`
	Evidence       Evidence  `json:"evidence"`
	ReplaySeconds  int64     `json:"replay_seconds"`
	AuditSeconds   int64     `json:"audit_seconds"`
	AcknowledgedAt time.Time `json:"acknowledged_at"`
	// Digest is that of the delivery, and Meaning that of the whole acknowledgement.
	Digest  string `json:"digest"`
	Meaning string `json:"meaning"`
}

// collect runs under the write lock.
func (r *run[T]) collect(ctx context.Context, tx T, mutation string) (Result, error) {
	result := Result{Mutation: mutation}
	issued, err := r.deliveries.Lookup(ctx, tx, mutation)
	if err != nil {
		return result, err
	}
	if one := r.command.One; one != nil && (one.Kind != issued.Kind || one.Digest != issued.Digest) {
		return result, fmt.Errorf("%w: %q has another kind or digest than the command gives", delivery.ErrConflict, mutation)
	}
	entry, err := r.ledger.Read(ctx, tx, mutation)
	switch {
	case err != nil:
	case entry == nil:
		err = ledger.Damaged(mutation, "its source has gone")
	case entry.Collected:
		result.Outcome = AlreadyCollected
	case entry.Acknowledgement == nil:
		result.Outcome = Unacknowledged
	case entry.Directory != r.directory:
		result.Outcome = OtherDirectory
	default:
		if result.Outcome, result.Until, err = r.judge(ctx, tx, issued); result.Outcome == Collected {
			err = r.shrink(ctx, tx, entry)
		}
	}
	return result, err
}

// judge asks whether the secret is dead, whether it has waited, and whether its files are gone.
func (r *run[T]) judge(ctx context.Context, tx T, issued delivery.Delivery) (_ Outcome, until time.Time, err error) {
	end := delivery.End{At: issued.ExpiresAt}
	if r.End != nil {
		if end, err = r.End(ctx, tx, issued); err != nil {
			return Failed, until, err
		}
	}
	now := r.Deliveries.Now()
	if end.At.IsZero() || now.Before(end.At) {
		return Alive, until, nil
	}
	lastEvent := latest(issued.IssuedAt, issued.AcknowledgedAt, end.LastEvent)
	if due := latest(end.At, issued.AcknowledgedAt.Add(r.Policy.Replay), lastEvent.Add(r.Policy.Audit)); !now.After(due) {
		return Waiting, due.UTC(), nil
	}
	if slices.ContainsFunc(ledger.Stages, func(stage ledger.Stage) bool { return slices.Contains(r.names, stage.Of(issued.Mutation)) }) {
		return FilesRemain, until, nil
	}
	return Collected, until, nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (r *run[T]) shrink(ctx context.Context, tx T, entry *ledger.Entry) error {
	row := entry.Acknowledgement
	t := Tombstone{
		Version: ledger.TombstoneVersion, Mutation: entry.Mutation, OwnMutation: r.command.Mutation, Kind: row.Kind, Evidence: r.scan,
		ReplaySeconds: int64(r.Policy.Replay / time.Second), AuditSeconds: int64(r.Policy.Audit / time.Second),
		AcknowledgedAt: time.UnixMicro(row.At).UTC(), Digest: row.Digest, Meaning: row.Meaning,
	}
	t.Evidence.Kind, t.Evidence.Mutation = t.Kind, t.Mutation
	evidence, err := json.Marshal(t.Evidence)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO `+r.ledger.Tombstones+`
		(mutation, kind, digest, meaning, acknowledged_at, version, own_mutation, own_parameters, evidence, replay_seconds, audit_seconds)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		t.Mutation, t.Kind, t.Digest, t.Meaning, row.At, t.Version, t.OwnMutation, r.parameters, string(evidence), t.ReplaySeconds, t.AuditSeconds)
	if err == nil {
		err = r.Record(ctx, tx, t)
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM `+r.ledger.Acknowledgements+` WHERE mutation = $1`, t.Mutation)
	}
	return err
}
