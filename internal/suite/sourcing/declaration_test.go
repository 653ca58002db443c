package sourcing

import (
	"errors"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// people declares the column name personal, in a table with some more definitions.
func people(definitions, then string) lethe.Projection {
	return lethe.Projection{
		Name: "people", Log: logName, Schema: "CREATE TABLE people (subject TEXT, " + definitions + "); " + then,
		Personal: []lethe.PersonalColumns{{Table: "people", Subject: "subject", Columns: []string{"name"}}},
	}
}

func TestAPersonalColumnIsNeverAKeyAndNeverUnique(t *testing.T) {
	refused := map[string]lethe.Projection{
		"a primary key":     people("name TEXT PRIMARY KEY", ""),
		"part of one":       people("name TEXT, n INTEGER, PRIMARY KEY (n, name)", ""),
		"unique":            people("name TEXT UNIQUE", ""),
		"a foreign key":     people("id TEXT PRIMARY KEY, name TEXT REFERENCES people (id)", ""),
		"a unique index":    people("name TEXT", "CREATE UNIQUE INDEX one ON people (name)"),
		"in an expression":  people("name TEXT", "CREATE UNIQUE INDEX one ON people (lower(name))"),
		"a generated alias": people("name TEXT, folded TEXT GENERATED ALWAYS AS (lower(name)) STORED UNIQUE", ""),
	}
	eachSite(t, func(t *testing.T, s *site) {
		for name, p := range refused {
			t.Log(name)
			failsWith(t, s.refusalOf(p), lethe.ErrInvalid, "people.name", "unique")
		}
		s.open(people("name TEXT, id TEXT UNIQUE", "CREATE INDEX many ON people (lower(name))"))
	})
}

// Either the projection is refused, or the erasure gets past its constraint.
func TestNoConstraintOfAProjectionCanStopAnErasure(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		p := members()
		p.Schema = strings.Replace(p.Schema, "email TEXT", "email TEXT CHECK (email LIKE '%@%')", 1)
		if err := s.refusalOf(p); err != nil {
			failsWith(t, err, lethe.ErrInvalid, "members.email")
			return
		}
		f := s.open(p)
		f.join(ana)
		f.erase(ana)
		f.storeHides(ana.values()...)
	})
}

func TestAProjectionThatCouldNotBeRebuiltOrRedactedIsRefused(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.exec(createOrders)
		s.open().close()
		with := func(schema string) []lethe.Projection {
			return []lethe.Projection{{Name: "p", Log: logName, Schema: schema}}
		}
		s.changesNothing(func() {
			for words, projections := range map[string][]lethe.Projection{
				"no table":                  with(""),
				"Lethe's own":               with("CREATE TABLE lethe_mine (n INTEGER)"),
				"already has a table":       with(createOrders),
				"the view":                  with("CREATE TABLE t (n INTEGER); CREATE VIEW v AS SELECT * FROM t"),
				"only tables and indexes":   with(s.dialect("CREATE TABLE t (n INTEGER PRIMARY KEY AUTOINCREMENT)", "CREATE TABLE t (n SERIAL)")),
				"orders":                    with("CREATE TABLE t (n INTEGER REFERENCES orders (id))"),
				`the schema of projection`:  with("CREATE TABEL t"),
				`no stored column "name"`:   {people("n INTEGER", "")},
				`needs a text column "log"`: {{Name: "p", Schema: "CREATE TABLE t (n INTEGER)"}},
				"given twice":               {tallies(), tallies()},
				"does not come before it":   {leaders(), tallies()},
				"members":                   {badges(), members()},
				"without an Action":         {withHandler(tallies(), lethe.Handler{})},
			} {
				failsSaying(t, s.refusalOf(projections...), words)
			}
		})
	})
}

func TestPostgresSchemaTakesThePlaceOfSchemaThere(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		p := lethe.Projection{Name: "p", Log: logName, Schema: "CREATE TABLE plain (n INTEGER)", PostgresSchema: "CREATE TABLE special (n jsonb)"}
		testkit.Equal(t, "tables", s.open(p).projected(), map[string][]string{s.dialect("plain", "special"): nil})
		p.Schema, p.PostgresSchema = s.dialect("CREATE TABLE plain (m INTEGER)", p.Schema), "CREATE TABLE special (m jsonb)"
		failsWith(t, s.refusalOf(p), lethe.ErrInvalid, "Version")
	})
}

func TestANewProjectionIsFilledFromTheWholeHistoryBeforeOpenReturns(t *testing.T) {
	eachCase(t, map[string][]lethe.Projection{"no snapshot": nil, "a snapshot without it": {tallies()}}, func(_ *testing.T, s *site, before []lethe.Projection) {
		f := s.open(before...)
		f.append(ana.joins(), ben.joins(), count("a"))
		f.erase(ben)
		f.pruneAll()
		f.append(cleo.joins(), count("a"))
		f.reopen(members(), tallies())
		f.hasMembers(ana, ben.erased(), cleo)
		f.hasTallies("a|2")
		f.isSound()
	})
}

func TestAChangedDeclarationNeedsAHigherVersion(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		current := atVersion(2, members())
		s.open(current).close()
		wider, careless, reformatted := current, current, current
		wider.Schema += "; CREATE TABLE more (n INTEGER)"
		careless.Personal = nil
		reformatted.Schema = strings.ReplaceAll(current.Schema, ", ", ",\n\t")
		s.changesNothing(func() {
			failsWith(t, s.refusalOf(wider), lethe.ErrInvalid, "above 2")
			failsWith(t, s.refusalOf(careless), lethe.ErrInvalid, "above 2")
			failsWith(t, s.refusalOf(members()), lethe.ErrInvalid, "version 2")
			testkit.Check(t, s.refusalOf(reformatted))
		})
	})
}

func TestTheOldTablesStayWhenTheNewVersionFails(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(ana.joins(), count(poison))
		broken, _ := brittle()
		f.changesNothing(func() { failsOn(t, f.refusalOf(atVersion(2, members()), atVersion(2, broken)), "tallies", 2) })
		f.append(count(poison))
		f.hasTallies("poison|2")
		f.isSound()
	})
}

func TestANewVersionIsMadeAnewWithThoseThatPointToIt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(members(), badges())
		f.append(ana.joins(), ana.earns("gold"))
		f.pruneAll()
		f.exec("UPDATE members SET plan = 'damaged'")
		failsWith(t, s.refusalOf(atVersion(2, members())), lethe.ErrMissingProjection, "badges")
		f.reopen(atVersion(2, members()), badges())
		f.hasMembers(ana)
		f.selects("SELECT * FROM badges", "m1|gold")
		failsOn(t, testkit.ErrOf(f.log.Append(f.ctx, ben.earns("tin"))), "badges", f.info().Events+1)
	})
}

func TestAProcessWithTheOldVersionLeavesTheNewTablesAlone(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		old := s.open(tallies())
		old.append(count("a"))
		f := s.open(atVersion(2, talliesBy(10)))
		old.append(count("a"))
		old.age()
		failsWith(t, old.tryRebuild(), lethe.ErrMissingProjection)
		failsWith(t, old.tryPrune(), lethe.ErrMissingProjection)
		f.hasTallies("a|10")
		f.append(count("a"))
		f.hasTallies("a|30")
	})
}

func TestProcessesThatStartTogetherMakeANewVersionOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(count("a"))
		testkit.Check(t, errors.Join(together(3, func(int) error { return f.refusalOf(atVersion(2, talliesBy(10))) })...))
		f.hasTallies("a|10")
	})
}

func TestDroppingAProjectionLetsItsLogBePrunedAgain(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(members(), badges())
		f.join(ana)
		failsWith(t, f.store.DropProjection(f.ctx, "badges"), lethe.ErrInvalid, "remove it from the program")
		f.reopen()
		failsWith(t, f.store.DropProjection(f.ctx, "absent"), lethe.ErrInvalid, "absent")
		failsSaying(t, f.store.DropProjection(f.ctx, "members"), "badges")
		testkit.Check(t, errors.Join(f.store.DropProjection(f.ctx, "badges"), f.store.DropProjection(f.ctx, "members")))
		hides(t, "the tables", strings.Join(f.tables(), " "), "members", "badges")
		f.pruneAll()
		f.isSound()
	})
}

func TestTheSnapshotOfADroppedProjectionIsNotTakenForAnotherOfItsName(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(lethe.Projection{Name: "tallies", Log: logName, Schema: "CREATE TABLE something_else (n INTEGER)"})
		f.append(count("a"))
		f.pruneAll()
		f.reopen()
		testkit.Check(t, f.store.DropProjection(f.ctx, "tallies"))
		f.reopen(tallies())
		f.hasTallies("a|1")
	})
}
