package sourcing

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/lethe/lethe"
)

// The application under test is a club, which has members and counts things.

type Joined struct {
	Name  string `json:"name" pii:"true"`
	Email string `json:"email" pii:"email"`
	Age   int    `json:"age" pii:"true"`
	Plan  string `json:"plan"`
}

type Renamed struct {
	Name string `json:"name" pii:"true"`
}

type Awarded struct {
	Member string `json:"member"`
	Badge  string `json:"badge"`
}

type Counted struct {
	Counter string `json:"counter"`
}

var (
	joined  = lethe.MustRegister[Joined]("member.joined", lethe.OwnedByStream())
	renamed = lethe.MustRegister[Renamed]("member.renamed", lethe.OwnedByStream())
	awarded = lethe.MustRegister[Awarded]("badge.awarded")
	counted = lethe.MustRegister[Counted]("thing.counted")
)

type person struct {
	id, name, email string
	age             int
}

var (
	ana  = person{"m1", "Ana Müller", "ana@example.org", 34}
	ben  = person{"m2", "Ben Okafor", "ben@example.org", 51}
	cleo = person{"m3", "Cleo Varga", "cleo@example.org", 27}
)

func (p person) stream() string   { return "member/" + p.id }
func (p person) values() []string { return []string{p.name, p.email} }

func (p person) joins() lethe.Event {
	return on(p.stream(), joined.New(Joined{p.name, p.email, p.age, "basic"}))
}

func (p person) becomes(name string) lethe.Event { return on(p.stream(), renamed.New(Renamed{name})) }
func (p person) earns(badge string) lethe.Event  { return awarded.New(Awarded{p.id, badge}) }

func (p person) called(name string) person {
	p.name = name
	return p
}

func (p person) erased() person { return person{p.id, lethe.Redacted, lethe.Redacted, 0} }

func on(stream string, event lethe.Event) lethe.Event {
	event.Stream = stream
	return event
}

func count(counter string) lethe.Event { return counted.New(Counted{counter}) }

func members() lethe.Projection {
	return lethe.Projection{
		Name: "members", Log: logName,
		Schema: `CREATE TABLE members (
			id TEXT PRIMARY KEY, subject TEXT NOT NULL, name TEXT, email TEXT, age INTEGER, plan TEXT, seq BIGINT, joined_at BIGINT);
			CREATE INDEX members_by_email ON members (email)`,
		Personal: []lethe.PersonalColumns{{Table: "members", Subject: "subject", Columns: []string{"name", "email", "age"}}},
		Handlers: []lethe.Handler{
			lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
				return tables.Exec(`INSERT INTO members VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
					memberOf(e.StoredEvent), e.Subject, e.Value.Name, e.Value.Email, e.Value.Age, e.Value.Plan, e.Seq, e.RecordedAt.UnixNano())
			}),
			lethe.On(renamed, func(tables lethe.Tables, e lethe.Typed[Renamed]) error {
				return tables.Exec(`UPDATE members SET name = $1, subject = $2, seq = $3 WHERE id = $4`, e.Value.Name, e.Subject, e.Seq, memberOf(e.StoredEvent))
			}),
		},
	}
}

func memberOf(event lethe.StoredEvent) string { return event.Stream[len("member/"):] }

// tallies counts, so that an event that is applied twice shows.
func tallies() lethe.Projection { return talliesBy(1) }

func talliesBy(step int) lethe.Projection {
	return lethe.Projection{
		Name: "tallies", Log: logName,
		Schema: `CREATE TABLE tallies (counter TEXT PRIMARY KEY, total INTEGER NOT NULL)`,
		Handlers: []lethe.Handler{lethe.On(counted, func(tables lethe.Tables, e lethe.Typed[Counted]) error {
			return tables.Exec(`INSERT INTO tallies VALUES ($1, $2) ON CONFLICT (counter) DO UPDATE SET total = tallies.total + excluded.total`, e.Value.Counter, step)
		})},
	}
}

func badges() lethe.Projection {
	return lethe.Projection{
		Name: "badges", Log: logName,
		Schema: `CREATE TABLE badges (member TEXT NOT NULL REFERENCES members (id) ON DELETE CASCADE, badge TEXT NOT NULL)`,
		Handlers: []lethe.Handler{lethe.On(awarded, func(tables lethe.Tables, e lethe.Typed[Awarded]) error {
			return tables.Exec(`INSERT INTO badges VALUES ($1, $2)`, e.Value.Member, e.Value.Badge)
		})},
	}
}

func atVersion(version int, p lethe.Projection) lethe.Projection {
	p.Version = version
	return p
}

// withHandler adds a handler that runs after the projection's own.
func withHandler(p lethe.Projection, handler lethe.Handler) lethe.Projection {
	p.Handlers = append(p.Handlers, handler)
	return p
}

const poison = "poison"

var errPoison = errors.New("the handler cannot count that")

// brittle is tallies with a bug: having written its row, it fails on the counter
// poison until it is mended.
func brittle() (p lethe.Projection, mend func()) {
	var mended atomic.Bool
	return withHandler(tallies(), lethe.On(counted, func(_ lethe.Tables, e lethe.Typed[Counted]) error {
		if e.Value.Counter == poison && !mended.Load() {
			return errPoison
		}
		return nil
	})), func() { mended.Store(true) }
}

// join appends each person's first event.
func (f *fixture) join(people ...person) {
	f.t.Helper()
	for _, p := range people {
		f.append(p.joins())
	}
}

func (s *site) hasMembers(people ...person) {
	s.t.Helper()
	var want []string
	for _, p := range people {
		want = append(want, fmt.Sprintf("%s|%s|%s|%d|basic", p.id, p.name, p.email, p.age))
	}
	s.selects("SELECT id, name, email, age, plan FROM members", want...)
}

func (s *site) hasTallies(want ...string) {
	s.t.Helper()
	s.selects("SELECT * FROM tallies", want...)
}
