// Package projection checks what a projection declares, and writes its rows as the
// records of a snapshot. It holds no SQL.
package projection

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
)

// logColumn holds the log's name, in the tables of a projection that follows every log.
const logColumn = "log"

// Declaration is what the database keeps of a projection, so that a process without
// its code can still redact it. It is part of the stored format.
type Declaration struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	Log     string `json:"log,omitempty"`
	// OnDemand and Teardown say that the code has them set.
	OnDemand bool `json:"on_demand,omitempty"`
	Teardown bool `json:"teardown,omitempty"`
	// Digest is of what the code declares, which must not change within a version.
	Digest string `json:"digest"`
	// Tables are in the order in which they were made.
	Tables   []Table    `json:"tables"`
	Personal []Personal `json:"personal,omitempty"`
	// Parents are the projections that it reads, or that its foreign keys point to.
	Parents []string `json:"parents,omitempty"`
	// Unmade is the version of one whose tables a restore could not make. Version is then 0.
	Unmade int `json:"unmade,omitempty"`
}

// Table is a projection's table, without its generated columns.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

// Personal is [model.PersonalColumns], with the value that each column holds once erased.
type Personal struct {
	Table    string   `json:"table"`
	Subject  string   `json:"subject"`
	Columns  []string `json:"columns"`
	Redacted []Cell   `json:"redacted"`
}

// Follows reports whether the projection is of a log, or on demand may be.
func (d *Declaration) Follows(log string) bool { return d.Log == "" || d.Log == log }

// HasTable reports whether a table is the projection's.
func (d *Declaration) HasTable(name string) bool {
	return slices.ContainsFunc(d.Tables, func(table Table) bool { return table.Name == name })
}

// Describe describes one of the projection's tables.
func (d *Declaration) Describe(live Described) model.Table {
	table := model.Table{Name: live.Name, Class: model.ClassDerived, Projection: d.Name}
	for _, column := range live.Columns {
		table.Columns = append(table.Columns, column.Name)
	}
	for _, personal := range d.Personal {
		if personal.Table == live.Name {
			table.Personal = append(table.Personal, model.PersonalColumns{Table: live.Name, Subject: personal.Subject, Columns: personal.Columns})
		}
	}
	return table
}

// Described is a table as the database describes it.
type Described struct {
	Name    string
	Columns []Column
	// References are the tables that its foreign keys point to.
	References []string
}

// Column is a column as the database describes it.
type Column struct {
	Name, Type string
	// Keyed is set for part of a key, or of anything unique, and Checked for a column
	// that a CHECK names.
	Generated, Keyed, Checked bool
	// Redacted is what the column would hold once erased, or "" if nothing fits.
	Redacted Cell
}

func (t Described) column(name string) *Column {
	at := slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) && !c.Generated })
	if at < 0 {
		return nil
	}
	return &t.Columns[at]
}

// Digest identifies all that a projection declares about its tables.
func Digest(p *model.Projection) string {
	var personal [][]string
	for _, columns := range p.Personal {
		personal = append(personal, append([]string{columns.Table, columns.Subject}, columns.Columns...))
	}
	// White space does not count, so that reformatting needs no new version. Without the
	// plus, what is escaped depends on the version of Unicode.
	text := fmt.Sprintf("%+q %+q %+q %+q", p.Log, p.Reads, strings.Join(strings.Fields(p.Schema+";"+p.PostgresSchema), ""), personal)
	if p.OnDemand || p.Teardown != nil {
		text += fmt.Sprint(p.OnDemand, p.Teardown != nil)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// Declare checks a projection against the tables that its schema made. earlier are
// the projections whose tables were there already.
func Declare(p *model.Projection, made []Described, earlier []*Declaration) (*Declaration, error) {
	d := &Declaration{Name: p.Name, Version: p.Version, Log: p.Log, Digest: Digest(p), Parents: slices.Clone(p.Reads)}
	d.OnDemand, d.Teardown = p.OnDemand, p.Teardown != nil
	problem := ""
	if len(made) == 0 {
		problem = "its schema makes no table"
	}
	for _, table := range made {
		problem = cmp.Or(problem, d.addTable(table, earlier))
	}
	for _, personal := range p.Personal {
		problem = cmp.Or(problem, d.addPersonal(personal, made))
	}
	if problem != "" {
		return nil, model.Invalidf("projection %q: %s", p.Name, problem)
	}
	return d, nil
}

func (d *Declaration) addTable(described Described, earlier []*Declaration) (problem string) {
	table := Table{Name: described.Name}
	for _, column := range described.Columns {
		if !column.Generated {
			table.Columns = append(table.Columns, column.Name)
		}
	}
	d.Tables = append(d.Tables, table)
	// The directory is Lethe's own, and is a projection.
	if name := strings.ToLower(table.Name); strings.HasPrefix(name, "lethe_") && (d.Name != "lethe.directory" || !strings.HasPrefix(name, "lethe_directory_")) {
		return "the names of tables that start with lethe_ are Lethe's own"
	}
	if log := described.column(logColumn); d.Log == "" && (log == nil || log.Redacted != RedactedText) {
		return fmt.Sprintf("it follows every log, so table %s needs a text column %q; or set the projection's Log", table.Name, logColumn)
	}
	for _, name := range described.References {
		at := slices.IndexFunc(earlier, func(other *Declaration) bool { return other.HasTable(name) })
		switch {
		case d.HasTable(name):
		case at < 0:
			return fmt.Sprintf("table %s has a foreign key to %s, which is not an earlier table of a projection", table.Name, name)
		case earlier[at].Log != d.Log:
			return fmt.Sprintf("table %s has a foreign key to projection %q, which follows other logs", table.Name, earlier[at].Name)
		case !slices.Contains(d.Parents, earlier[at].Name):
			d.Parents = append(d.Parents, earlier[at].Name)
		}
	}
	return ""
}

func (d *Declaration) addPersonal(given model.PersonalColumns, made []Described) (problem string) {
	at := slices.IndexFunc(made, func(table Described) bool { return strings.EqualFold(table.Name, given.Table) })
	if at < 0 || len(given.Columns) == 0 {
		return fmt.Sprintf("Personal must name one of its tables and some columns, and names %q with %d", given.Table, len(given.Columns))
	}
	table := made[at]
	subject := table.column(given.Subject)
	if subject == nil || subject.Redacted != RedactedText {
		return fmt.Sprintf("the subject column %q of table %s is missing, or is not text", given.Subject, table.Name)
	}
	if slices.ContainsFunc(d.Personal, func(other Personal) bool {
		return other.Table == table.Name && slices.Contains(other.Columns, subject.Name)
	}) {
		return fmt.Sprintf("the column %s.%s is declared twice: as personal and as a subject", table.Name, subject.Name)
	}
	d.Personal = append(d.Personal, Personal{Table: table.Name, Subject: subject.Name})
	personal := &d.Personal[len(d.Personal)-1]
	for _, name := range given.Columns {
		column := table.column(name)
		switch {
		case column == nil:
			return fmt.Sprintf("table %s has no stored column %q", table.Name, name)
		case column.Keyed:
			return fmt.Sprintf("the personal column %s.%s is a key or is unique, but any two erased people have the same value there; check uniqueness in Update", table.Name, name)
		case slices.ContainsFunc(table.Columns, func(c Column) bool { return c.Generated && (c.Keyed || c.Checked) }):
			return fmt.Sprintf("a generated column beside the personal column %s.%s is unique or has a CHECK, which could stop an erasure", table.Name, name)
		case column.Checked:
			return fmt.Sprintf("the personal column %s.%s has a CHECK, which could stop an erasure; check its values before the append", table.Name, name)
		case column.Redacted == "":
			return fmt.Sprintf("the personal column %s.%s has the type %s, which cannot hold a redacted value; use text", table.Name, name, column.Type)
		case column.Name == logColumn && d.Log == "" || slices.ContainsFunc(d.Personal, func(other Personal) bool {
			return other.Table == table.Name && (other.Subject == column.Name || slices.Contains(other.Columns, column.Name))
		}):
			return fmt.Sprintf("the column %s.%s is declared twice: as personal, as a subject or as the log", table.Name, name)
		}
		personal.Columns, personal.Redacted = append(personal.Columns, column.Name), append(personal.Redacted, column.Redacted)
	}
	return ""
}
