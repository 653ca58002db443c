package lethe_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lethe/lethe"
)

// GuestArrived has two fields that are sealed under the guest.
type GuestArrived struct {
	Guest string `json:"guest"`
	Name  string `json:"name" pii:"true"`
	Age   int    `json:"age" pii:"true"`
	Room  int    `json:"room"`
}

var guestArrived = lethe.MustRegister[GuestArrived]("guest.arrived", lethe.OwnedBy("Guest"))

var rooms = lethe.Projection{
	Name:     "rooms",
	Log:      "hotel",
	Schema:   `CREATE TABLE rooms (number INTEGER PRIMARY KEY, subject TEXT NOT NULL, guest TEXT NOT NULL)`,
	Personal: []lethe.PersonalColumns{{Table: "rooms", Subject: "subject", Columns: []string{"guest"}}},
	Handlers: []lethe.Handler{
		lethe.On(guestArrived, func(tables lethe.Tables, event lethe.Typed[GuestArrived]) error {
			return tables.Exec(`INSERT INTO rooms VALUES ($1, $2, $3)`, event.Value.Room, event.Subject, event.Value.Name)
		}),
	},
}

// temporaryHotel opens a store with the projection, which remove deletes again.
func temporaryHotel(ctx context.Context, listeners ...lethe.Listener) (store *lethe.Store, log *lethe.Log, remove func()) {
	dir, err := os.MkdirTemp("", "lethe-example")
	check(err)
	store, err = lethe.Open(ctx, lethe.Options{Dir: dir, Projections: []lethe.Projection{rooms}, Listeners: listeners})
	check(err)
	log, err = store.CreateLog(ctx, "hotel")
	check(err)
	return store, log, func() { check(errors.Join(store.Close(), os.RemoveAll(dir))) }
}

// After an erasure, tagged fields are redacted and the others stay.
func ExampleType() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	_, err := log.Append(ctx, guestArrived.New(GuestArrived{Guest: "g_1", Name: "Ana", Age: 34, Room: 12}))
	check(err)
	_, err = log.Erase(ctx, lethe.Who{Names: []string{"g_1"}}, "")
	check(err)

	for stored, err := range log.Search(ctx, lethe.Query{Text: "action:guest.arrived"}) {
		check(err)
		event, err := guestArrived.Decode(stored)
		check(err)
		fmt.Printf("%+v %v\n", event.Value, event.IsRedacted("age"))
	}
	// Output: {Guest:g_1 Name:[redacted] Age:0 Room:12} true
}

type (
	PriceSetV1 struct{ Euros int }
	PriceSet   struct{ Cents int }
)

var (
	priceSetV1 = lethe.MustRegister[PriceSetV1]("price.set")
	priceSet   = lethe.Upgrade(priceSetV1, lethe.MustRegister[PriceSet]("price.set", lethe.DataVersion(2)),
		func(old PriceSetV1) PriceSet { return PriceSet{Cents: 100 * old.Euros} })
)

// An older version stays as it was stored, and is converted when it is read.
func ExampleUpgrade() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	_, err := log.AppendStream(ctx, "room/12", 0, priceSetV1.New(PriceSetV1{Euros: 80}), priceSet.New(PriceSet{Cents: 8450}))
	check(err)
	for stored, err := range log.ReadStream(ctx, "room/12", 0) {
		check(err)
		event, err := priceSet.Decode(stored)
		check(err)
		fmt.Println(event.DataVersion, event.Value.Cents)
	}
	// Output:
	// 1 8000
	// 2 8450
}

// Of two writers who saw the same version, the second is refused.
func ExampleLog_AppendStream() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	appended, err := log.AppendStream(ctx, "room/12", 0, lethe.Event{Action: "room.booked"})
	check(err)
	fmt.Println("version", appended.StreamVersion)

	_, err = log.AppendStream(ctx, "room/12", 0, lethe.Event{Action: "room.booked"})
	if conflict, ok := errors.AsType[*lethe.ConflictError](err); ok {
		fmt.Println(conflict)
	}
	// Output:
	// version 1
	// stream "room/12" is at version 1, not 0
}

// A projection is applied with the append, and redacted with the erasure.
func ExampleProjection() {
	ctx := context.Background()
	store, log, remove := temporaryHotel(ctx)
	defer remove()
	printGuest := func() {
		var guest string
		check(store.DB().QueryRowContext(ctx, `SELECT guest FROM rooms WHERE number = 12`).Scan(&guest))
		fmt.Println(guest)
	}

	_, err := log.Append(ctx, guestArrived.New(GuestArrived{Guest: "g_1", Name: "Ana", Room: 12}))
	check(err)
	printGuest()
	_, err = log.Erase(ctx, lethe.Who{Names: []string{"g_1"}}, "")
	check(err)
	printGuest()
	// Output:
	// Ana
	// [redacted]
}

// A rebuild replays the projections, and calls no listener.
func ExampleLog_Rebuild() {
	ctx := context.Background()
	_, log, remove := temporaryHotel(ctx, lethe.Listen(guestArrived, func(_ context.Context, event lethe.Typed[GuestArrived]) {
		fmt.Println("Welcome,", event.Value.Name)
	}))
	defer remove()

	_, err := log.Append(ctx, guestArrived.New(GuestArrived{Guest: "g_1", Name: "Ana", Room: 12}))
	check(err)
	rebuilt, err := log.Rebuild(ctx, lethe.RebuildOptions{})
	check(err)
	fmt.Println(rebuilt.Projections, rebuilt.Events)
	// Output:
	// Welcome, Ana
	// [rooms] 1
}

// What the query finds still holds when the event is committed.
func ExampleLog_Update() {
	ctx := context.Background()
	_, log, remove := temporaryHotel(ctx)
	defer remove()

	for _, guest := range []string{"g_1", "g_2"} {
		check(log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
			var room int
			if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(number), 0) + 1 FROM rooms`).Scan(&room); err != nil {
				return err
			}
			fmt.Println(guest, "gets room", room)
			_, err := tx.Append(ctx, guestArrived.New(GuestArrived{Guest: guest, Room: room}))
			return err
		}))
	}
	// Output:
	// g_1 gets room 1
	// g_2 gets room 2
}

// The event shares the fate of the application's own transaction.
func ExampleLog_AppendTx() {
	ctx := context.Background()
	store, log, remove := temporaryHotel(ctx)
	defer remove()

	tx, err := store.DB().BeginTx(ctx, nil)
	check(err)
	check(log.AppendTx(ctx, tx, lethe.Event{Action: "invoice.drafted"}))
	check(tx.Rollback())

	tx, err = store.DB().BeginTx(ctx, nil)
	check(err)
	check(log.AppendTx(ctx, tx, lethe.Event{Action: "invoice.sent"}))
	check(tx.Commit())

	for event, err := range log.Search(ctx, lethe.Query{}) {
		check(err)
		fmt.Println(event.Seq, event.Action)
	}
	// Output: 1 invoice.sent
}

// A subscription goes on where it stopped, and repeats an event that failed.
func ExampleLog_Subscribe() {
	ctx := context.Background()
	log, remove := temporaryLog(ctx)
	defer remove()

	_, err := log.Append(ctx, lethe.Event{Action: "mail.first"}, lethe.Event{Action: "mail.second"})
	check(err)
	errDown := errors.New("the mail server is down")
	for range 2 {
		err := log.Subscribe(ctx, "mailer", "action:mail.*", func(_ context.Context, event lethe.StoredEvent) error {
			fmt.Println(event.Action)
			if event.Action == "mail.second" {
				return errDown
			}
			return nil
		})
		fmt.Println("stopped:", errors.Is(err, errDown))
	}
	// Output:
	// mail.first
	// mail.second
	// stopped: true
	// mail.second
	// stopped: true
}
