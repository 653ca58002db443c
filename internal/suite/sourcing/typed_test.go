package sourcing

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

type Address struct {
	Street  string `json:"street" pii:"true"`
	Country string `json:"country"`
}

type Profile struct {
	Member  string             `json:"member"`
	Home    Address            `json:"home"`
	Office  *Address           `json:"office"`
	Earlier []Address          `json:"earlier"`
	Named   map[string]Address `json:"named"`
	Whole   Address            `json:"whole" pii:"true"`
	Motto   *string            `json:"motto" pii:"true"`
	Born    time.Time          `json:"born" pii:"true"`
	Pin     int64              `json:"pin" pii:"true"`
	Height  float64            `json:"height" pii:"true"`
	Smokes  bool               `json:"smokes" pii:"true"`
	Photo   []byte             `json:"photo" pii:"true"`
	Phones  []string           `json:"phones" pii:"true"`
	Answers map[string]string  `json:"answers" pii:"true"`
	Labels  map[string]string  `json:"labels" pii:"false"`
}

type Guest struct {
	ID   string `json:"id"`
	Name string `json:"name" pii:"true" owner:"ID"`
	Age  int    `json:"age" pii:"true" owner:"ID"`
}

type Booking struct {
	Host   string  `json:"host"`
	Wish   string  `json:"wish" pii:"true"`
	Guests []Guest `json:"guests"`
}

var (
	profiled = lethe.MustRegister[Profile]("profile.set", lethe.OwnedBy("Member"))
	booked   = lethe.MustRegister[Booking]("table.booked", lethe.OwnedBy("Host"))
)

func profile(street string) Profile {
	address := Address{street, "DE"}
	return Profile{
		Member: ana.id, Home: address, Office: &address, Earlier: []Address{address, address},
		Named: map[string]Address{"summer.house": address}, Motto: &street, Labels: map[string]string{"tier": "gold"},
	}
}

func TestATaggedFieldOfAnyTypeIsSealedAtAnyDepth(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		given := profile("Secret Street")
		given.Whole, given.Born, given.Pin, given.Height = Address{"Secret Lane", "Secretland"}, time.Date(1987, 3, 9, 0, 0, 0, 0, time.UTC), 9007199254740993, 1.6180339887
		given.Smokes, given.Photo, given.Phones, given.Answers = true, []byte("portrait!"), []string{"Secret 555"}, map[string]string{"Secret pet": "Secret Rex"}
		f.append(profiled.New(given))
		hidden := []string{"Secret", "1987-03-09", "9007199254740993", "1.6180339887", "cG9ydHJhaXQh", `"smokes":true`}
		f.storeHides(hidden...)
		testkit.Contains(t, f.rows("SELECT record FROM lethe_events")[0], `"country":"DE"`, `"labels":{"tier":"gold"}`)
		f.pruneAll()
		f.storeHides(hidden...)

		read := decode(f, profiled, 1)
		testkit.Equal(t, "the value", read.Value, given)
		testkit.Equal(t, "the subject", read.Subject, f.subject(ana))

		f.erase(ana)
		read = decode(f, profiled, 1)
		testkit.Equal(t, "the erased value", read.Value, profile(lethe.Redacted))
		hides(t, "the erased event", []byte(read.JSON), hidden...)
		for _, path := range []string{"home.street", "office.street", "earlier.1.street", "named.summer.house.street", "whole", "motto", "born", "pin", "smokes", "photo", "phones", "answers"} {
			testkit.Equal(t, path+" is redacted", read.IsRedacted(path), true)
		}
		testkit.Equal(t, "a clear field is redacted", read.IsRedacted("home.country"), false)
	})
}

func TestOneEventHasSeveralOwnersOnAnyStream(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(on("table/7", booked.New(Booking{ana.id, "a window seat", []Guest{{ben.id, ben.name, ben.age}, {cleo.id, cleo.name, 0}, {}}})))
		subject := f.subject(ben)
		f.erase(ben)
		read := decode(f, booked, 1)
		testkit.Equal(t, "the value", read.Value, Booking{ana.id, "a window seat", []Guest{{ben.id, lethe.Redacted, 0}, {cleo.id, cleo.name, 0}, {}}})
		testkit.Equal(t, "which zero is an erasure", [2]bool{read.IsRedacted("guests.0.age"), read.IsRedacted("guests.1.age")}, [2]bool{true, false})
		testkit.Equal(t, "owners", [3]string{read.SubjectOf("wish"), read.SubjectOf("guests.0.name"), read.SubjectOf("guests.1.name")}, [3]string{f.subject(ana), subject, f.subject(cleo)})

		f.erase(ana)
		read = decode(f, booked, 1)
		testkit.Equal(t, "what is left", [2]string{read.Value.Wish, read.Value.Guests[1].Name}, [2]string{lethe.Redacted, cleo.name})
		f.isSound()
	})
}

func TestAValueThatOnlyLooksRedactedIsNotPassedOffAsAnErasure(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		given := Booking{"[sealed:0.0]", lethe.Redacted, nil}
		f.append(booked.New(given))
		read := decode(f, booked, 1)
		testkit.Equal(t, "the value", read.Value, given)
		testkit.Equal(t, "erased", read.Erased || read.IsRedacted("wish"), false)
	})
}

func TestUntaggedFieldsStayUnchangedAfterAnErasure(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		given := Awarded{ana.id, "for writing to support@example.org"}
		event := awarded.New(given)
		event.Actor = &lethe.Party{ID: ana.id, Name: ana.name}
		f.append(event)
		f.erase(ana)
		read := decode(f, awarded, 1)
		testkit.Equal(t, "the value", read.Value, given)
		testkit.Equal(t, "the actor", read.Actor.Name, lethe.Redacted)
	})
}

func TestATaggedAddressLeadsToItsOwner(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana, ben)
		testkit.Equal(t, "events found by the address", len(f.search("target:"+ana.email)), 1)
		testkit.Must(f.log.Erase(f.ctx, who("ANA@example.org"), ""))(t)
		f.hasMembers(ana.erased(), ben)
	})
}

func TestAnEventWhosePersonalValuesWouldHaveNoOwnerIsRefused(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for name, event := range map[string]lethe.Event{
			"no stream":                 renamed.New(Renamed{ana.name}),
			"no id in the stream":       on("member/", renamed.New(Renamed{ana.name})),
			"an address as the stream":  on("member/"+ana.email, renamed.New(Renamed{ana.name})),
			"an empty owner":            booked.New(Booking{Wish: ana.name}),
			"a guest with no id":        booked.New(Booking{Host: ben.id, Guests: []Guest{{Name: ana.name}}}),
			"JSON for a typed action":   {Action: renamed.Action(), Stream: ana.stream(), Data: json.RawMessage(`{"name":"Ana Müller"}`)},
			"both a payload and a data": {Action: counted.Action(), Payload: count("a").Payload, Data: json.RawMessage(`"Ana Müller"`)},
		} {
			err := testkit.ErrOf(f.log.Append(f.ctx, count("a"), event))
			if err == nil {
				t.Fatalf("an event with %s is appended", name)
			}
			testkit.Equal(t, "the item with "+name, errorAs[*lethe.EventError](t, err).Item, 2)
			hides(t, "the error", err.Error(), ana.values()...)
		}
		testkit.Equal(t, "events", f.info().Events, 0)
	})
}

func TestOlderVersionsOfAPayloadAreUpgradedOnRead(t *testing.T) {
	type first struct {
		Years int `pii:"true"`
	}
	type second struct {
		Months int `pii:"true"`
	}
	type third struct {
		Days int `pii:"true"`
	}
	v1 := lethe.MustRegister[first]("age.stated", lethe.OwnedByStream())
	v2 := lethe.MustRegister[second]("age.stated", lethe.OwnedByStream(), lethe.DataVersion(2))
	v3 := lethe.MustRegister[third]("age.stated", lethe.OwnedByStream(), lethe.DataVersion(3))
	lethe.Upgrade(v1, v2, func(old first) second { return second{old.Years * 12} })
	lethe.Upgrade(v2, v3, func(old second) third { return third{old.Months * 30} })
	ages := lethe.Projection{
		Name: "ages", Log: logName, Schema: "CREATE TABLE ages (seq INTEGER, subject TEXT, days INTEGER)",
		Personal: []lethe.PersonalColumns{{Table: "ages", Subject: "subject", Columns: []string{"days"}}},
		Handlers: []lethe.Handler{lethe.On(v3, func(tables lethe.Tables, e lethe.Typed[third]) error {
			return tables.Exec("INSERT INTO ages VALUES ($1, $2, $3)", e.Seq, e.Subject, e.Value.Days)
		})},
	}
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(ages)
		f.append(on(ana.stream(), v1.New(first{1})), on(ben.stream(), v2.New(second{2})), on(ben.stream(), v3.New(third{3})), count("a"))
		f.selects("SELECT seq, days FROM ages", "1|360", "2|60", "3|3")
		failsWith(t, testkit.ErrOf(v2.Decode(f.event(3))), lethe.ErrInvalid, "version 3")
		failsWith(t, testkit.ErrOf(v3.Decode(f.event(4))), lethe.ErrInvalid, "age.stated")
		f.erase(ana)
		f.selects("SELECT seq, days FROM ages", "1|0", "2|60", "3|3")
		f.rebuildsTheSame()
	})
}

func TestALostKeyReadsRedactedAndIsMarked(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana)
		f.loseKey(f.subject(ana))
		read := decode(f, joined, 1)
		testkit.Equal(t, "the value", read.Value, Joined{lethe.Redacted, lethe.Redacted, 0, "basic"})
		testkit.Equal(t, "lost, erased, redacted", [3]bool{read.KeyLost, read.Erased, read.IsRedacted("age")}, [3]bool{true, false, true})
	})
}

func TestALateTypedEventIsProjectedRedacted(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(ana.becomes(ana.name))
		f.erase(ana)
		late := ana.joins()
		late.Time = start.Add(-time.Hour)
		seq := f.append(late).LastSeq
		f.hasMembers(ana.erased())
		testkit.Equal(t, "the subject", decode(f, joined, seq).Subject, "")
		f.pruneAll()
		f.rebuildsTheSame()
		f.storeHides(ana.values()...)
		f.isSound()
	})
}
