package harness

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/cli/owner"
)

// deliveries is the model of the secrets that are handed over. They are the owner's
// challenges, issued long ago, so that lethe-gc collects them too.
type deliveries struct {
	dir string
	mu  sync.Mutex
	// secrets holds, by mutation, the secret that its recipient has read.
	secrets      map[string]string
	acknowledged map[string]bool
}

func newDeliveries(dir string) *deliveries {
	return &deliveries{dir: dir, secrets: map[string]string{}, acknowledged: map[string]bool{}}
}

func (r *Replica) owner(ctx context.Context) (*owner.Owner, error) {
	log, err := r.Store.OwnLog(ctx)
	if err != nil {
		return nil, err
	}
	return owner.New(r.Store, log, nil)
}

type aboutDelivery struct {
	Mutation string `json:"mutation"`
}

func record(ctx context.Context, tx *lethe.Tx, name, mutation string) error {
	data, err := json.Marshal(aboutDelivery{mutation})
	if err != nil {
		return err
	}
	return tx.RecordActivity(ctx, lethe.Activity{Name: name, Data: data})
}

func (w *worker) deliver(ctx context.Context) error {
	return w.deliveries.handOver(ctx, w.replica, w.newID())
}

// handOver takes a delivery to its end, from wherever an earlier call left it.
func (d *deliveries) handOver(ctx context.Context, replica *Replica, mutation string) error {
	d.mu.Lock()
	read, wasAcknowledged := d.secrets[mutation], d.acknowledged[mutation]
	d.secrets[mutation] = read
	d.mu.Unlock()
	o, err := replica.owner(ctx)
	if err != nil {
		return err
	}
	o.Options.Now = func() time.Time { return longAgo }
	past, err := delivery.New(o.Options)
	if err != nil {
		return err
	}
	issued, err := past.Issue(ctx, delivery.Request[*lethe.Tx]{
		Mutation: mutation, Kind: owner.KindChallenge, Dir: d.dir, Lifetime: time.Hour,
		Draw: func(io.Reader) (delivery.Secret, error) {
			if read != "" {
				return delivery.Secret{}, brokenf("delivery %s draws a second secret", mutation)
			}
			return delivery.Secret{Value: rand.Text()}, nil
		},
		Store: func(ctx context.Context, tx *lethe.Tx, _ delivery.Delivery, _ string) error {
			return record(ctx, tx, "owner.challenged", mutation)
		},
	})
	if err != nil {
		return err
	}
	if issued.State == delivery.Issued {
		var file struct{ Secret string }
		content, err := os.ReadFile(issued.File)
		if err != nil {
			return err
		}
		if json.Unmarshal(content, &file) != nil || file.Secret == "" || wasAcknowledged || read != "" && read != file.Secret {
			return brokenf("delivery %s has an empty file, another secret, or has lost its acknowledgement", mutation)
		}
		d.mu.Lock()
		d.secrets[mutation] = file.Secret
		d.mu.Unlock()
	}
	if _, err = past.Acknowledge(ctx, mutation, d.dir); err == nil {
		d.mu.Lock()
		d.acknowledged[mutation] = true
		d.mu.Unlock()
	}
	return err
}

func (w *worker) compact(ctx context.Context) error {
	if _, err := os.Stat(w.deliveries.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return w.client.Compact(ctx, "gc-"+w.newID(), w.deliveries.dir)
}

func (r *Replica) Compact(ctx context.Context, mutation, dir string) error {
	o, err := r.owner(ctx)
	if err != nil {
		return err
	}
	_, err = gc.Run(ctx, gc.Options[*lethe.Tx]{
		Deliveries: o.Options, Policy: gc.Policy{Replay: gc.MinPeriod, Audit: gc.MinPeriod}, End: o.End,
		Record: func(ctx context.Context, tx *lethe.Tx, tombstone gc.Tombstone) error {
			return record(ctx, tx, "delivery.collected", tombstone.Mutation)
		},
	}, gc.Command{Version: 1, Mutation: mutation, Page: &gc.Page{Limit: gc.MaxPage}}, dir)
	return err
}

// check repeats every delivery. Each has then happened once, and has left no file.
func (d *deliveries) check(ctx context.Context, replica *Replica) error {
	mutations := slices.Sorted(maps.Keys(d.secrets))
	for _, mutation := range mutations {
		if err := d.handOver(ctx, replica, mutation); err != nil {
			return err
		}
	}
	if left, _ := os.ReadDir(d.dir); len(left) > 0 {
		return brokenf("%s is left after every delivery was acknowledged", left[0].Name())
	}
	log, err := replica.Store.OwnLog(ctx)
	if err != nil {
		return err
	}
	counts := map[[2]string]int{}
	for event, err := range log.Search(ctx, lethe.Query{Text: "action:lethe.owner.*,lethe.delivery.*"}) {
		var about aboutDelivery
		if err == nil {
			err = json.Unmarshal(event.Data, &about)
		}
		if err != nil {
			return err
		}
		counts[[2]string{event.Action, about.Mutation}]++
	}
	for _, mutation := range mutations {
		var acknowledgements, tombstones int
		err := replica.Store.DB().QueryRowContext(ctx, `SELECT (SELECT count(*) FROM lethe_delivery_acknowledgements WHERE mutation = $1),
			(SELECT count(*) FROM lethe_delivery_tombstones WHERE mutation = $1)`, mutation).Scan(&acknowledgements, &tombstones)
		if err != nil {
			return err
		}
		count := func(name string) int { return counts[[2]string{"lethe." + name, mutation}] }
		got := [4]int{count("owner.challenged"), count("owner.acknowledged"), count("delivery.collected"), acknowledgements + tombstones}
		if want := [4]int{1, 1, tombstones, 1}; got != want {
			return brokenf("delivery %s has %v issues, acknowledgements, collections and rows, and should have %v", mutation, got, want)
		}
	}
	return nil
}
