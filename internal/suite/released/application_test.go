package released

import (
	"encoding/json"
	"time"

	"github.com/lethe/lethe"
)

// This is the application that wrote the kept stores. Add to it, but change nothing that is here.

const (
	// hotel has most things.
	hotel = "hotel"
	// imported has another system's events, and went through a recovery that lost some.
	imported = "imported"
	// ticks has a block of the search index.
	ticks = "ticks"
	// interrupted was left with work that the next process has to finish.
	interrupted = "interrupted"
	destroyed   = "destroyed"
)

var (
	ana   = lethe.Party{ID: "u_ana", Login: "anam", Name: "Ana Müller", Email: "ana@example.org", Personal: json.RawMessage(`{"phone":"555-0100"}`)}
	ben   = lethe.Party{ID: "u_ben", Name: "Ben Okafor", Email: "ben@example.org"}     // erased before the rotation
	chen  = lethe.Party{ID: "u_chen", Name: "Chen Wei", Email: "chen@example.org"}     // erased after it
	dara  = lethe.Party{ID: "u_dara", Name: "Dara Novak", Email: "dara@example.org"}   // held, with an erasure that waits
	emil  = lethe.Party{ID: "u_emil", Name: "Emil Berg", Email: "emil@example.org"}    // only in events that have expired
	farah = lethe.Party{ID: "u_farah", Name: "Farah Aziz", Email: "farah@example.org"} // a user
	jon   = lethe.Party{ID: "u_jon", Name: "Jon Reyes", Email: "jon@example.org"}      // came and was erased after the older backup
)

func who(person lethe.Party) lethe.Who { return lethe.Who{Names: []string{person.Email}} }

type Arrived struct {
	Guest string `json:"guest"`
	Name  string `json:"name" pii:"true"`
	Age   int    `json:"age" pii:"true"`
	Room  int    `json:"room"`
}

type (
	PriceSetV1 struct{ Euros int }
	PriceSet   struct{ Cents int }
)

var (
	arrived    = lethe.MustRegister[Arrived]("guest.arrived", lethe.OwnedBy("Guest"))
	priceSetV1 = lethe.MustRegister[PriceSetV1]("price.set")
	priceSet   = lethe.Upgrade(priceSetV1, lethe.MustRegister[PriceSet]("price.set", lethe.DataVersion(2)),
		func(old PriceSetV1) PriceSet { return PriceSet{Cents: 100 * old.Euros} })
)

var rooms = lethe.Projection{
	Name: "rooms", Log: hotel,
	Schema:   `CREATE TABLE rooms (number INTEGER PRIMARY KEY, subject TEXT NOT NULL, guest TEXT NOT NULL, age INTEGER NOT NULL)`,
	Personal: []lethe.PersonalColumns{{Table: "rooms", Subject: "subject", Columns: []string{"guest", "age"}}},
	Handlers: []lethe.Handler{lethe.On(arrived, func(tables lethe.Tables, event lethe.Typed[Arrived]) error {
		return tables.Exec(`INSERT INTO rooms VALUES ($1, $2, $3, $4)`, event.Value.Room, event.Subject, event.Value.Name, event.Value.Age)
	})},
}

// login has every member of a native event, and is the same each time, so that it can be repeated.
func login(person lethe.Party, at time.Time) lethe.Event {
	return lethe.Event{
		ID: at.Format("login-20060102"), Source: "desk", Action: "user.login", Time: at, Outcome: "success",
		Actor: &person, Targets: []lethe.Party{{Type: "door", ID: "lobby"}},
		Context: json.RawMessage(`{"ip":"203.0.113.7"}`), Data: json.RawMessage(`{"factor":"passkey","attempt":1}`),
	}
}

func arrival(guest lethe.Party, room int) lethe.Event {
	event := arrived.New(Arrived{Guest: guest.ID, Name: guest.Name, Age: room - 70, Room: room})
	event.Source = "desk"
	return event
}

// The days on which guests came. By the last, the first has expired and the next two are archived.
var (
	firstDay    = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	archivedDay = firstDay.AddDate(0, 0, 40)
	thirdDay    = firstDay.AddDate(0, 0, 80)
	lastDay     = firstDay.AddDate(0, 0, 115)
)

// badge has no time, and an id that is no ULID, so its record has a mark.
var badge = lethe.Event{ID: "badge", Source: "desk", Action: "badge.shown", Actor: &ana}

var onceKey = lethe.OnceKey{Key: [32]byte{1}, Digest: [32]byte{2}}
