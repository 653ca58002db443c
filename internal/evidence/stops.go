package evidence

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// stop is an earlier state of the log. A tree that passes through it extends it, so a
// bundle needs no separate consistency proof.
type stop struct {
	tree.State
	// of says who states it, and advice what to do if the bundle passes over it.
	of, advice string
}

// begin reads the header, which it returns, and works out the stops.
func (r *reading) begin() (line []byte, err error) {
	trusted, err := trustedKey(r.options)
	if err != nil {
		return nil, err
	}
	witnesses, err := tree.NewWitnesses(r.options.Witnesses)
	if err == nil {
		err = r.checkStart()
	}
	if err == nil {
		line, err = r.next()
	}
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(line, &r.header) != nil || r.header.Version != 1 {
		return nil, r.faultf("is not the header of a bundle of version 1")
	}
	if r.log, err = r.header.Open(trusted); err != nil {
		return nil, err
	}
	if r.state, err = r.log.OpenCheckpoint([]byte(r.header.Checkpoint)); err != nil {
		return nil, faultf("the bundle's checkpoint is no good: %v", err)
	}
	r.proved = model.ProvedBundle{BundleScope: r.header.BundleScope, Checkpoint: r.header.Checkpoint, Size: r.state.Size}
	if r.report = (model.Report{Checkpoints: 1, Expired: r.header.Expired, Losses: r.log.Losses()}); trusted == nil {
		r.report.OwnKey = r.log.PublicKey
	}
	for _, state := range r.log.EpochStarts() {
		r.stops = append(r.stops, stop{State: state, of: "the note of an epoch"})
	}
	if r.options.Checkpoint != nil {
		kept, err := r.log.OpenKept(r.options.Checkpoint)
		if err != nil {
			return nil, faultf("the checkpoint given is no good: %v", err)
		}
		r.proved.Extends = &kept.Size
		r.stops = append(r.stops, stop{kept, "the checkpoint given", "; ask for a bundle that is exported with that checkpoint"})
	}
	for _, witness := range witnesses {
		if err := r.requireCosigned(witness); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(r.stops, func(a, b stop) int { return cmp.Compare(a.Size, b.Size) })
	if last := len(r.stops) - 1; last >= 0 && r.stops[last].Size > r.state.Size {
		return nil, faultf("%s states %d events, and the bundle's log has only %d: the bundle is older, or the log was rolled back", r.stops[last].of, r.stops[last].Size, r.state.Size)
	}
	return line, r.passStops()
}

func (r *reading) requireCosigned(witness *tree.Witness) error {
	for _, signed := range r.header.Cosigned {
		state, err := r.log.OpenCheckpoint([]byte(signed))
		if _, at, unsigned := witness.Cosignature([]byte(signed)); err == nil && unsigned == nil {
			r.stops = append(r.stops, stop{State: state, of: "the checkpoint of witness " + witness.Name()})
			r.report.Cosigned = append(r.report.Cosigned, model.Cosigned{Witness: witness.Name(), Events: state.Size, At: at})
			return nil
		}
	}
	return faultf("the bundle holds no cosignature by the key of witness %s", witness.Name())
}

func (r *reading) passStops() error {
	for ; len(r.stops) > 0 && r.stops[0].Size <= r.tree.Size(); r.stops = r.stops[1:] {
		if next := r.stops[0]; next.Size < r.tree.Size() {
			return faultf("the bundle holds no proof for the %d events that %s states%s", next.Size, next.of, next.advice)
		} else if next.Root != r.tree.Root() {
			return faultf("%s states another history: one of events 1 to %d was changed or replaced", next.of, next.Size)
		}
	}
	return nil
}
