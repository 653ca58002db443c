package lethe_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/lethe/lethe"
)

// temporaryLog opens a log in a store that remove deletes again.
func temporaryLog(ctx context.Context) (log *lethe.Log, remove func()) {
	dir, err := os.MkdirTemp("", "lethe-example")
	check(err)
	store, err := lethe.Open(ctx, lethe.Options{Dir: dir})
	check(err)
	log, err = store.CreateLog(ctx, "default")
	check(err)
	return log, func() {
		check(store.Close())
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lethe-example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	store, err := lethe.Open(ctx, lethe.Options{Dir: dir})
	check(err)
	defer store.Close()
	log, err := store.CreateLog(ctx, "default")
	check(err)

	ana := &lethe.Party{ID: "u_17", Name: "Ana Müller", Email: "ana@example.org"}
	_, err = log.Append(ctx,
		lethe.Event{Action: "session.opened", Actor: ana},
		lethe.Event{Action: "member.invited", Actor: ana},
		lethe.Event{Action: "member.removed", Actor: ana},
	)
	check(err)

	for event, err := range log.Search(ctx, lethe.Query{Text: "actor:ana@example.org action:member.*"}) {
		check(err)
		fmt.Println(event.Seq, event.Action, event.Actor.Name)
	}
	// Output:
	// 3 member.removed Ana Müller
	// 2 member.invited Ana Müller
}

// An event with an id can be sent again without being stored twice.
func ExampleLog_Append() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	event := lethe.Event{ID: "7f3c9a", Action: "invoice.paid", Time: time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)}
	for range 2 {
		appended, err := log.Append(ctx, event)
		check(err)
		fmt.Println("appended:", appended.Appended, "duplicates:", appended.Duplicates, "last:", appended.LastSeq)
	}
	// Output:
	// appended: 1 duplicates: 0 last: 1
	// appended: 0 duplicates: 1 last: 1
}

// An erasure hides a person wherever events mention them, and the history still verifies.
func ExampleLog_Erase() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	_, err := log.Append(ctx, lethe.Event{
		Action:  "member.invited",
		Actor:   &lethe.Party{ID: "u_42", Name: "Ben Okafor"},
		Targets: []lethe.Party{{ID: "u_17", Name: "Ana Müller", Email: "ana@example.org"}},
		Data:    json.RawMessage(`{"role":"viewer","sent_to":"ana@example.org"}`),
	})
	check(err)

	receipt, err := log.Erase(ctx, lethe.Who{Names: []string{"ana@example.org"}}, "ticket 4711")
	check(err)
	fmt.Println("erasure:", receipt.State)

	for event, err := range log.Search(ctx, lethe.Query{Text: "action:member.invited"}) {
		check(err)
		fmt.Println(event.Actor.Name, "invited", event.Targets[0].Name, string(event.Data))
	}
	report, err := log.Verify(ctx, lethe.VerifyOptions{})
	check(err)
	fmt.Println("verified:", report.OK)
	// Output:
	// erasure: complete
	// Ben Okafor invited [redacted] {"role":"viewer","sent_to":"[redacted]"}
	// verified: true
}

// A prune moves old events to the archive, where a search still finds them.
func ExampleLog_Prune() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	check(log.SetRetention(ctx, lethe.Retention{Keep: 90 * lethe.Day}))
	_, err := log.Append(ctx,
		lethe.Event{Action: "project.created", Time: time.Now().AddDate(-1, 0, 0)},
		lethe.Event{Action: "project.renamed", Time: time.Now()},
	)
	check(err)

	// A prune takes only events that a checkpoint in the archive covers. A store
	// that stays open makes one every minute.
	_, err = log.Checkpoint(ctx)
	check(err)
	_, err = log.Prune(ctx, lethe.PruneOptions{})
	check(err)

	for event, err := range log.Search(ctx, lethe.Query{Text: "action:project.*", OldestFirst: true}) {
		check(err)
		fmt.Println(event.Action, "archived:", event.Archived)
	}
	// Output:
	// project.created archived: true
	// project.renamed archived: false
}
