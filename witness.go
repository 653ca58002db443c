package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Witnesses. The package witness has the client for HTTP.
type (
	// Witness cosigns checkpoints that extend all that it has cosigned before.
	Witness = model.Witness
	// WitnessSizeError is how a [Witness] gives the size that it last cosigned.
	WitnessSizeError = model.WitnessSizeError
	// Cosigned says how much of a log a witness has seen.
	Cosigned = model.Cosigned
)

// A [Witness] returns these when it refuses, and [Log.Doctor] reports them.
var (
	ErrWitnessFork    = model.ErrWitnessFork    // it has cosigned another history of the log
	ErrWitnessRefused = model.ErrWitnessRefused // it refuses the log for another reason
)

// Witnessed says how much of the log each of [Options.Witnesses] has cosigned, by the archive
// and without asking it. The time is zero for one that has cosigned nothing.
func (l *Log) Witnessed(ctx context.Context) ([]Cosigned, error) { return l.engine.Witnessed(ctx) }
