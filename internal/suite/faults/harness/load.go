package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// Op is one kind of work.
type Op string

// A client that is no [Replica] does an Append in place of those from AppendStream on.
const (
	Append      Op = "append"
	AppendAgain Op = "append again"
	Erase       Op = "erase"
	Prune       Op = "prune"
	Expire      Op = "expire"
	Rebuild     Op = "rebuild"
	Rotate      Op = "rotate"
	Search      Op = "search"
	Compact     Op = "compact"

	AppendStream Op = "append to a stream"
	Update       Op = "update"
	AppendTx     Op = "append in a transaction"
	Hold         Op = "hold"
	Deliver      Op = "deliver"
	Inspect      Op = "inspect"
)

// Ops is every kind, in an order in which each has something to work on.
var Ops = []Op{Append, AppendAgain, AppendStream, Update, AppendTx, Erase, Hold, Prune, Expire, Rebuild, Rotate, Deliver, Compact, Search, Inspect}

// mix is mostly appends.
var mix = append([]Op{Append, Append, Append, AppendAgain, AppendStream, Update, AppendTx, Erase, Prune, Search}, Ops...)

// Load says how much work to do.
type Load struct {
	// Workers is for each client, and Steps is the least for each worker.
	Workers, Steps int
	// During, if set, runs beside the workers, who go on until it returns.
	During func()
	// Mix is what the workers draw from. The default is every kind.
	Mix []Op
}

// Load works through all the clients at once, and returns the failures. It ends early with ctx.
func (r *Run) Load(ctx context.Context, load Load, clients ...Client) (failures []error) {
	if load.Mix == nil {
		load.Mix = mix
	}
	var (
		workers sync.WaitGroup
		mu      sync.Mutex
		ended   atomic.Bool
	)
	ended.Store(load.During == nil)
	round := r.workers.Load()
	for _, client := range clients {
		for range load.Workers {
			w := r.newWorker(client, round)
			workers.Go(func() {
				for ; ctx.Err() == nil && (w.step < load.Steps || !ended.Load()); w.step++ {
					if err := w.do(ctx, load.Mix[w.random.IntN(len(load.Mix))]); err != nil {
						mu.Lock()
						failures = append(failures, err)
						mu.Unlock()
						time.Sleep(time.Millisecond) // an outage must not fill the model
					}
				}
			})
		}
	}
	func() {
		defer workers.Wait()
		defer ended.Store(true) // also if During ends the test
		if load.During != nil {
			load.During()
		}
	}()
	return failures
}

// Do does some work in order, up to the first failure.
func (r *Run) Do(ctx context.Context, client Client, ops ...Op) error {
	w := r.newWorker(client, r.workers.Load())
	for ; w.step < len(ops); w.step++ {
		if err := w.do(ctx, ops[w.step]); err != nil {
			return err
		}
	}
	return nil
}

type worker struct {
	*Run
	client Client
	// replica is the client, if that is one.
	replica *Replica
	random  *rand.Rand
	// round is the same for the workers of one load.
	round, number uint64
	// step counts its operations, and made its ids.
	step, made int
}

func (r *Run) newWorker(client Client, round uint64) *worker {
	w := &worker{Run: r, client: client, round: round, number: r.workers.Add(1)}
	w.replica, _ = client.(*Replica)
	w.random = rand.New(rand.NewPCG(r.config.Seed, w.number))
	return w
}

func (w *worker) do(ctx context.Context, op Op) error {
	work := map[Op]func(context.Context) error{
		Append: w.append, AppendAgain: w.appendAgain, Erase: w.erase, Prune: w.prune, Expire: w.expire,
		Rebuild: w.client.Rebuild, Rotate: w.rotate, Search: w.search, Compact: w.compact,
	}[op]
	if work == nil && w.replica == nil {
		work = w.append
	} else if work == nil {
		work = map[Op]func(context.Context) error{
			AppendStream: w.appendStream, Update: w.update, AppendTx: w.appendTx, Hold: w.hold, Deliver: w.deliver, Inspect: w.inspect,
		}[op]
	}
	if err := work(ctx); err != nil {
		return w.model.note(fmt.Errorf("%s: %w", op, err))
	}
	return nil
}
