package indirect

import (
	"time"

	"example.org/library"
	"github.com/lethe/lethe"
)

var (
	started = time.Now()
	epoch   = time.Unix(0, 0)
	formats = map[string]func() string{"day": func() string { return time.Now().String() }}
	late    func() int
	steady  = func() int { return 1 }
)

func init() { late = second }

func second() int { return time.Now().Second() }

type service struct {
	read, fixed func() int
	now         func() time.Time
}

func newService(read func() int) *service { return &service{read: read, fixed: steady} }

var _ = newService(second)

func (s *service) age() int { return s.read() }

type (
	dated struct{}
	plain struct{}
)

func (dated) Label() string { return time.Now().String() }
func (plain) Label() string { return "" }

type counter interface{ count() int }

func (dated) count() int { return second() }

func ping(n int) int { return pong(n - 1) }
func pong(n int) int { return ping(n) + second() }

func (s *service) broken(tables lethe.Tables, c counter, d library.Dater) error {
	return tables.Exec("",
		started,                       // want `indirect.started → time.Now`
		formats["day"](),              // want `indirect.formats → time.Now`
		late(),                        // want `indirect.late → indirect.second → time.Now`
		s.age(),                       // want `indirect.service.broken → indirect.service.age → read → read → indirect.second → time.Now`
		s.now(),                       // want `the clock: indirect.service.broken → now;`
		c.count(),                     // want `indirect.counter.count → indirect.dated.count → indirect.second`
		ping(1),                       // want `indirect.ping → indirect.pong → indirect.second`
		d.Date(),                      // want `library.Dater.Date → library.wall.Date → time.Now`
		library.Source(),              // want `library.Source → time.Now`
		library.Box[int]{}.Age(epoch), // want `library.Box.Age → time.Since`
		library.Label(dated{}),        // want `indirect.dated.Label → time.Now`
		library.Call(second),          // want `indirect.second → time.Now`
	)
}

func (s *service) mended(tables lethe.Tables) error {
	return tables.Exec("", epoch, s.fixed(), library.Box[int]{}.Get(), library.Label(plain{}), library.Call(steady))
}

func closures() []lethe.Handler {
	began, origin := time.Now(), time.Unix(0, 0)
	elapsed := func() time.Duration { return time.Since(origin) }
	return []lethe.Handler{
		{Apply: func(tables lethe.Tables, _ lethe.StoredEvent) error {
			return tables.Exec("", began, elapsed()) // want `handler → began → time.Now` `handler → elapsed → time.Since`
		}},
		{Apply: func(tables lethe.Tables, _ lethe.StoredEvent) error { return tables.Exec("", origin) }},
		{Apply: writing(second())}, // want `Handler.Apply → indirect.second`
		{Apply: writing(steady())},
	}
}

func writing(n int) func(lethe.Tables, lethe.StoredEvent) error {
	return func(tables lethe.Tables, _ lethe.StoredEvent) error { return tables.Exec("", n) }
}
