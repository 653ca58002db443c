package lethetest_test

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

type (
	booking struct {
		Host int64
		contact
		Born    time.Time         `pii:"true" json:"born,omitzero"`
		From    netip.Addr        `pii:"true"`
		Home    *address          `pii:"true"`
		Answers map[string]any    `pii:"true"`
		Photo   []byte            `pii:"true"`
		Raw     json.RawMessage   `pii:"true"`
		Score   float32           `pii:"true" json:",string"`
		Labels  map[string]string `pii:"false"`
		Guests  []guest
		Rooms   map[int]struct{ Number uint8 }
		Thread  *comment
		Cache   string `json:"-"`
	}
	contact struct {
		Email string  `pii:"email"`
		Phone *string `pii:"true"`
	}
	address struct {
		Lines  [2]string
		IsHome bool
	}
	guest struct {
		ID  ulid.ULID
		Age int8 `pii:"true" owner:"ID"`
	}
	comment struct {
		Text    string `pii:"true"`
		Replies []comment
		Parent  *comment
	}

	// byAddress is owned by an id that is itself personal.
	byAddress struct {
		Email string `pii:"email"`
	}
	nothingPersonal struct{ Count int }
)

var (
	_ = lethe.MustRegister[booking]("booked", lethe.OwnedBy("Host"))
	_ = lethe.MustRegister[byAddress]("subscribed", lethe.OwnedBy("Email"))
	_ = lethe.MustRegister[nothingPersonal]("counted")
)

// Broken types are tried in the package brokentypes, because a type stays registered.
func TestSoundTypesPass(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) { lethetest.CheckTypes(t, lethetest.Database(database)) })
}
