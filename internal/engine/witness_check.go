package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// VerifyCosigned is Verify, and also requires the witnesses of the options.
func (l *Log) VerifyCosigned(ctx context.Context, options model.VerifyOptions) (model.Report, error) {
	witnesses, err := tree.NewWitnesses(options.Witnesses)
	if err != nil {
		return model.Report{}, err
	}
	var cosignatures []model.Cosigned
	var faults []model.Fault
	// They are read first, so that their checkpoints are among those that Verify checks.
	for _, w := range witnesses {
		_, _ = l.readHead(ctx, l.store.db.Queries) // for its epoch; a fault shows in the audit
		cosigned, err := l.current.Load().files.RequireCosigned(ctx, w)
		if fault, ok := errors.AsType[*model.Fault](err); ok {
			faults = append(faults, *fault)
		} else if err != nil {
			return model.Report{}, err
		} else {
			cosignatures = append(cosignatures, model.Cosigned{Witness: w.Name(), Events: cosigned.Size, At: cosigned.At})
		}
	}
	report, err := l.Verify(ctx, options)
	if report.OK {
		report.Cosigned = cosignatures
	}
	report.OK, report.Faults = report.OK && len(faults) == 0, append(report.Faults, faults...)
	return report, err
}

// CheckWitnesses adds a finding for each witness that is down, refuses the log or is behind.
func (l *Log) CheckWitnesses(ctx context.Context, options model.DoctorOptions, health *model.Health) error {
	found := make([]model.Health, len(l.store.witnesses))
	l.store.eachWitness(ctx, func(ctx context.Context, w *witness) {
		if options.Repair && !l.store.readOnly {
			w.settle(ctx, l)
		}
		// A log that cannot be read has its finding already.
		if v, newest, err := l.readChecked(context.WithoutCancel(ctx)); err == nil {
			c := &checkup{view: v, health: &found[slices.Index(l.store.witnesses, w)]}
			c.checkWitness(ctx, w, newest)
		}
	})
	for _, one := range found {
		health.Add(one.Findings...)
	}
	return ctx.Err()
}

func (c *checkup) checkWitness(ctx context.Context, w *witness, newest *segment.Checkpoint) {
	var size int64
	last, err := c.files.CosignedUpTo(ctx, w.Witness, segment.MaxLogSize)
	if last != nil {
		size = last.Size
	}
	if err == nil {
		err = w.probe(ctx, c.Log, size)
	}
	switch {
	case errors.Is(err, model.ErrWitnessFork):
		c.find(model.SeverityCritical, "witness_fork", "find the other copy of the store, or the newer database and archive",
			"witness %s refuses the log, which was rolled back or has forked: %v", w.Name(), err)
	case errors.Is(err, model.ErrWitnessRefused):
		c.find(model.SeverityWarning, "witness_refuses", "check its key, give its operator what "+c.command("public-key")+" prints, and then: "+c.command("checkpoint"),
			"witness %s does not cosign: %v", w.Name(), err)
	case err != nil && c.note(err) != nil:
		c.find(model.SeverityWarning, "witness_down", "check its address, and when it is back: "+c.command("checkpoint"),
			"witness %s is down, and has cosigned %d of %d events: %v", w.Name(), size, c.head.Size, err)
	case err == nil && newest != nil && size < newest.Size:
		c.find(model.SeverityWarning, "witness_behind", c.command("checkpoint"),
			"witness %s has cosigned %d events, and the newest checkpoint has %d", w.Name(), size, newest.Size)
	}
}

// probe shows the witness the log at the size that it has already, which changes nothing.
func (w *witness) probe(ctx context.Context, l *Log, size int64) (err error) {
	for range witnessTries {
		v, unread := l.read(ctx)
		if unread != nil {
			return unread
		}
		if size > v.head.Size {
			return fmt.Errorf("%w, of %d events, and this one has %d", model.ErrWitnessFork, size, v.head.Size)
		}
		seen, _, unproved := v.proveExtends(ctx, size, v.head.tree.State())
		if unproved != nil {
			return unproved
		}
		_, err = w.ask(ctx, v, size, seen.State())
		known, differs := errors.AsType[*model.WitnessSizeError](err)
		if !differs {
			break
		}
		size = known.Size
	}
	return err
}
