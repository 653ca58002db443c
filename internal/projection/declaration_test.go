package projection

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/model"
)

// proposal is what Declare is given.
type proposal struct {
	model.Projection
	table   Described
	earlier []*Declaration
}

func sound() *proposal {
	return &proposal{
		Name: "people", Version: 3, Schema: "CREATE TABLE people (…)",
		Personal: []model.PersonalColumns{{Table: "PEOPLE", Subject: "Subject", Columns: []string{"NAME", "age"}}},
		table: Described{Name: "people", References: []string{"people", "teams", "teams"}, Columns: []Column{
			{Name: "log", Redacted: RedactedText},
			{Name: "id", Keyed: true, Redacted: "0"},
			{Name: "subject", Redacted: RedactedText},
			{Name: "name", Redacted: RedactedText},
			{Name: "age", Redacted: "0"},
			{Name: "place", Type: "point"},
			{Name: "initial", Generated: true, Redacted: RedactedText},
		}},
		earlier: []*Declaration{{Name: "groups", Tables: []Table{{Name: "teams"}}}},
	}
}

func (p *proposal) declare() (*Declaration, error) {
	return Declare(&p.Projection, []Described{p.table}, p.earlier)
}

func TestADeclarationHoldsWhatAProcessWithoutTheCodeNeeds(t *testing.T) {
	got, err := sound().declare()
	if err != nil {
		t.Fatal(err)
	}
	want := &Declaration{
		Name: "people", Version: 3, Digest: got.Digest, Parents: []string{"groups"},
		Tables:   []Table{{Name: "people", Columns: []string{"log", "id", "subject", "name", "age", "place"}}},
		Personal: []Personal{{Table: "people", Subject: "subject", Columns: []string{"name", "age"}, Redacted: []Cell{RedactedText, "0"}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDeclareRefusesWhatCouldNotBeRedactedOrRebuilt(t *testing.T) {
	personal := func(column string) func(*proposal) {
		return func(p *proposal) { p.Personal[0].Columns = append(p.Personal[0].Columns, column) }
	}
	for words, change := range map[string]func(*proposal){
		"people.id is a key":                 personal("id"),
		"the type point":                     personal("place"),
		`no stored column "initial"`:         personal("initial"),
		`no stored column "absent"`:          personal("absent"),
		"people.name is declared twice":      personal("name"),
		"people.subject is declared twice":   personal("subject"),
		"people.log is declared twice":       personal("log"),
		`names "absent"`:                     func(p *proposal) { p.Personal[0].Table = "absent" },
		"with 0":                             func(p *proposal) { p.Personal[0].Columns = nil },
		`subject column "id"`:                func(p *proposal) { p.Personal[0].Subject = "id" },
		`subject column ""`:                  func(p *proposal) { p.Personal[0].Subject = "" },
		"Lethe's own":                        func(p *proposal) { p.table.Name = "LETHE_people" },
		`needs a text column "log"`:          func(p *proposal) { p.table.Columns[0].Redacted = "0" },
		"teams, which is not an earlier":     func(p *proposal) { p.earlier = nil },
		`"groups", which follows other logs`: func(p *proposal) { p.earlier[0].Log = "acme" },
	} {
		p := sound()
		change(p)
		if _, err := p.declare(); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, want one that says %q", err, words)
		}
	}
}

// Redacting it would take the other columns' owner away.
func TestAPersonalColumnIsNoSubjectColumnInEitherOrder(t *testing.T) {
	first, second := sound().Personal[0], model.PersonalColumns{Table: "people", Subject: "name", Columns: []string{"nickname"}}
	for _, personal := range [][]model.PersonalColumns{{first, second}, {second, first}} {
		p := sound()
		p.Personal, p.table.Columns = personal, append(p.table.Columns, Column{Name: "nickname", Redacted: RedactedText})
		if _, err := p.declare(); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%+v: got the error %v", personal, err)
		}
	}
}

func TestTheDigestChangesWithTheDeclarationAndNotWithItsLayout(t *testing.T) {
	changes := func(change func(*proposal)) bool {
		before, after := sound(), sound()
		change(after)
		return Digest(&before.Projection) != Digest(&after.Projection)
	}
	for name, change := range map[string]func(*proposal){
		"the schema":       func(p *proposal) { p.Schema += ";CREATE TABLE more (…)" },
		"the log":          func(p *proposal) { p.Log = "acme" },
		"what it reads":    func(p *proposal) { p.Reads = []string{"groups"} },
		"a subject column": func(p *proposal) { p.Personal[0].Subject = "other" },
		"personal columns": func(p *proposal) { p.Personal[0].Columns = []string{"NAME"} },
	} {
		if !changes(change) {
			t.Errorf("%s does not count", name)
		}
	}
	if changes(func(p *proposal) { p.Schema = strings.ReplaceAll(p.Schema, " ", "\n\t") }) {
		t.Error("white space counts")
	}
}
