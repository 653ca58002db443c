package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

const (
	// witnessWait is the longest that a caller waits for all witnesses together, and
	// witnessTimeout the longest that background work waits for one.
	witnessWait    = 3 * time.Second
	witnessTimeout = 20 * time.Second
	// witnessTries allows for other processes that tell a witness of checkpoints meanwhile.
	witnessTries = 4
)

// witness has a goroutine of its own, so that one that hangs holds up nothing else.
type witness struct {
	client model.Witness
	*tree.Witness
	wake chan struct{}
	// hangs is set while its last answer did not come in time.
	hangs atomic.Bool

	mu sync.Mutex
	// due counts, for each log, the checkpoints made since it last cosigned.
	due map[*Log]int
}

func newWitnesses(clients []model.Witness) (witnesses []*witness, err error) {
	for _, client := range clients {
		verifier, err := tree.NewWitness(client.Key())
		if err != nil {
			return nil, err
		}
		witnesses = append(witnesses, &witness{client: client, Witness: verifier, wake: make(chan struct{}, 1), due: map[*Log]int{}})
	}
	return witnesses, nil
}

// wantCosignatures is told of each checkpoint, and does not wait.
func (l *Log) wantCosignatures() {
	for _, w := range l.store.witnesses {
		w.mu.Lock()
		w.due[l]++
		w.mu.Unlock()
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

func (w *witness) run(ctx context.Context) {
	retry := time.NewTicker(checkpointInterval)
	defer retry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-retry.C:
		}
		w.cosignDue(ctx)
	}
}

// cosignDue stops at a timeout: the other logs would wait as long.
func (w *witness) cosignDue(ctx context.Context) {
	w.mu.Lock()
	logs := slices.Collect(maps.Keys(w.due))
	w.mu.Unlock()
	for _, l := range logs {
		if w.settle(ctx, l); ctx.Err() != nil || w.hangs.Load() {
			return
		}
	}
}

// settle leaves the log due if it fails. The doctor says why.
func (w *witness) settle(ctx context.Context, l *Log) {
	w.mu.Lock()
	due := w.due[l]
	w.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	err := w.cosign(ctx, l)
	if !errors.Is(err, context.Canceled) {
		w.hangs.Store(errors.Is(err, context.DeadlineExceeded))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due[l] == due && (err == nil || errors.Is(err, model.ErrNoLog)) {
		delete(w.due, l)
	}
}

// eachWitness works with all at once, for a moment.
func (s *Store) eachWitness(ctx context.Context, work func(context.Context, *witness)) {
	ctx, cancel := context.WithTimeout(ctx, witnessWait)
	defer cancel()
	var group sync.WaitGroup
	for _, w := range s.witnesses {
		group.Go(func() { work(ctx, w) })
	}
	group.Wait()
}

// awaitWitnesses does not wait for one that is known to hang, which background work keeps trying.
func (l *Log) awaitWitnesses(ctx context.Context) {
	l.store.eachWitness(ctx, func(ctx context.Context, w *witness) {
		if !l.store.readOnly && !w.hangs.Load() {
			w.settle(ctx, l)
		}
	})
}

// lastCosignatures follows the checkpoints of Close.
func (s *Store) lastCosignatures() {
	s.eachWitness(context.Background(), func(ctx context.Context, w *witness) {
		if !w.hangs.Load() {
			w.cosignDue(ctx)
		}
	})
}

// cosign has the archive's newest checkpoint cosigned, and stores the result.
func (w *witness) cosign(ctx context.Context, l *Log) (err error) {
	var known *model.WitnessSizeError
	for range witnessTries {
		err = w.cosignFrom(ctx, l, known)
		if !errors.As(err, &known) {
			break
		}
	}
	return err
}

// cosignFrom goes on from the size that the witness has said, or else from the archive's.
func (w *witness) cosignFrom(ctx context.Context, l *Log, known *model.WitnessSizeError) error {
	v, newest, err := l.readChecked(ctx)
	if err != nil || newest == nil {
		return err
	}
	last, err := v.files.CosignedUpTo(ctx, w.Witness, segment.MaxLogSize)
	if err != nil || last != nil && last.Size >= newest.Size {
		return err
	}
	var oldSize int64
	if known != nil {
		oldSize = known.Size
	} else if last != nil {
		oldSize = last.Size
	}
	if oldSize > newest.Size {
		return known
	}
	cosigned := segment.Cosigned{State: newest.State, Pruned: min(v.head.Pruned, newest.Size)}
	if _, cosigned.Path, err = v.proveExtends(ctx, cosigned.Pruned, newest.State); err != nil {
		return err
	}
	if cosigned.Note, err = w.ask(ctx, v, oldSize, newest.State); err != nil {
		return err
	}
	return v.files.PutCosigned(ctx, w.Witness, cosigned, last == nil)
}

// ask returns the checkpoint of a state, with the witness's signature and no other.
func (w *witness) ask(ctx context.Context, v *view, oldSize int64, state tree.State) ([]byte, error) {
	_, path, err := v.proveExtends(ctx, oldSize, state)
	if err != nil {
		return nil, err
	}
	signed, err := v.signer.Checkpoint(state)
	if err != nil {
		return nil, err
	}
	lines, err := w.client.Cosign(ctx, oldSize, path, signed)
	if known, ok := errors.AsType[*model.WitnessSizeError](err); ok && known.Size < 0 {
		return nil, errors.New("it claims a negative size")
	} else if err != nil {
		return nil, err
	}
	line, _, err := w.Cosignature(slices.Concat(signed, lines))
	if err != nil {
		return nil, fmt.Errorf("%w: its answer is not signed with the key that is set for it", model.ErrWitnessRefused)
	}
	return append(signed, line...), nil
}
