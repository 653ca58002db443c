package lethetest_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

type (
	joining struct {
		Name  string `pii:"true"`
		Age   int    `pii:"true"`
		Level string
	}
	sponsoring struct {
		Sponsor string
		Name    string `pii:"true" owner:"Sponsor"`
	}
	leaving struct{ Reason string }
)

var (
	joined    = lethe.MustRegister[joining]("member.joined", lethe.OwnedByStream())
	sponsored = lethe.MustRegister[sponsoring]("member.sponsored", lethe.OwnedByStream())
	left      = lethe.MustRegister[leaving]("member.left")
)

// club is a sound projection, but for what its two arguments may do wrong.
func club(note func(lethe.Typed[joining]) string, sponsor func(lethe.Typed[sponsoring]) string) lethe.Projection {
	return lethe.Projection{
		Name: "club",
		Schema: `CREATE TABLE members (log text, id text, subject text, name text, age bigint, note text,
			sponsor text, sponsor_name text, changes integer, since timestamp, share double precision, PRIMARY KEY (log, id))`,
		Personal: []lethe.PersonalColumns{
			{Table: "members", Subject: "subject", Columns: []string{"name", "age"}},
			{Table: "members", Subject: "sponsor", Columns: []string{"sponsor_name"}},
		},
		Handlers: []lethe.Handler{
			// It is before the handler that makes its row, and so refuses at first.
			lethe.On(sponsored, func(tables lethe.Tables, e lethe.Typed[sponsoring]) error {
				var changes int
				if err := tables.QueryRow(`SELECT changes FROM members WHERE log = $1 AND id = $2`, e.Log, e.Stream).Scan(&changes); err != nil {
					return err
				}
				return tables.Exec(`UPDATE members SET sponsor = $3, sponsor_name = $4, changes = $5 WHERE log = $1 AND id = $2`,
					e.Log, e.Stream, sponsor(e), e.Value.Name, changes+1)
			}),
			lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[joining]) error {
				return tables.Exec(`INSERT INTO members VALUES ($1, $2, $3, $4, $5, $6, NULL, NULL, 0, $7, $8)`,
					e.Log, e.Stream, e.Subject, e.Value.Name, e.Value.Age, note(e), e.RecordedAt, 1/float64(e.Seq))
			}),
			lethe.On(left, func(lethe.Tables, lethe.Typed[leaving]) error { return errors.New("nobody leaves") }),
		},
	}
}

func level(e lethe.Typed[joining]) string         { return e.Value.Level }
func ownSubject(e lethe.Typed[sponsoring]) string { return e.SubjectOf("Name") }

// join has short names that are also part of another name, of a word and of an id.
func join(f *lethetest.Fixture) {
	for _, member := range [][2]string{{"m1", "Ana Silva"}, {"m2", "Ana"}, {"m-rui", "Rui"}} {
		event := joined.New(joining{Name: member[1], Age: 41, Level: "banana"})
		event.Stream = "member/" + member[0]
		f.Append(event)
	}
}

func TestASoundProjectionPasses(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		heard := 0
		lethetest.CheckReplay(t, join, lethetest.Database(database), lethetest.Projections(club(level, ownSubject)),
			lethetest.Listeners(lethe.Listen(joined, func(context.Context, lethe.Typed[joining]) { heard++ })))
		if heard != 3 {
			t.Errorf("the listener heard %d events, and the workload has 3", heard)
		}
	})
}

func TestBrokenProjectionsFail(t *testing.T) {
	type broken struct {
		note     func(lethe.Typed[joining]) string
		sponsor  func(lethe.Typed[sponsoring]) string
		workload func(*lethetest.Fixture)
	}
	noting := func(note func(lethe.Typed[joining]) string) func() broken {
		return func() broken { return broken{note, ownSubject, join} }
	}
	for name, test := range map[string]struct {
		make func() broken
		want string
	}{
		"a value of the workload, in other case and with more text": {
			noting(func(e lethe.Typed[joining]) string { return "dear " + strings.ToUpper(e.Value.Name) + "!" }),
			`^column members.note holds the personal field Name of "member.joined", and is not declared: .*projection "club"`,
		},
		"an actor, which the workload does not have": {
			noting(func(e lethe.Typed[joining]) string {
				if e.Actor == nil {
					return ""
				}
				return e.Actor.Email
			}),
			`^column members.note holds the personal Actor.Email of`,
		},
		"a value that is only derived from a personal one": {
			noting(func(e lethe.Typed[joining]) string { return e.Value.Name[:1] }),
			`^after erasures and a rebuild from the archive, column members.note had "[APR]" and has "\[": .*declare it Personal`,
		},
		"a value that goes wrong only in the snapshot": {
			func() broken {
				replays := map[int64]int{}
				return broken{func(e lethe.Typed[joining]) string {
					replays[e.Seq]++
					return strconv.FormatBool(replays[e.Seq] > 2) // after the append and the first rebuild
				}, ownSubject, join}
			},
			`^after a rebuild from the snapshot, column members.note had "false" and has "true"`,
		},
		"another person's subject": {
			func() broken { return broken{level, func(e lethe.Typed[sponsoring]) string { return e.Subject }, join} },
			`^column members.sponsor_name holds field Name of "member.sponsored", whose owner is not the subject in column sponsor`,
		},
		"state outside the tables": {
			func() broken {
				calls := ""
				return broken{func(lethe.Typed[joining]) string { calls += "i"; return calls }, ownSubject, join}
			},
			`^after a rebuild, column members.note had "i" and has "iiii+"`,
		},
		"a row that no handler wrote": {
			func() broken {
				return broken{level, ownSubject, func(f *lethetest.Fixture) {
					if _, err := f.Store.DB().Exec(`INSERT INTO members (log, id) VALUES ('test', 'by hand')`); err != nil {
						t.Error(err)
					}
				}}
			},
			`^after a rebuild, table members had 2 rows and has 1: let only handlers write`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database string) {
				b := test.make()
				expectFailures(t, func(t testing.TB) {
					lethetest.CheckReplay(t, b.workload, lethetest.Database(database), lethetest.Projections(club(b.note, b.sponsor)))
				}, test.want)
			})
		})
	}
}
