package expiring

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

type person struct{ id, name, email, ip string }

var (
	ana  = person{"u_ana17", "Ana Müller", "ana@example.org", "203.0.113.7"}
	ben  = person{"u_ben42", "Ben Okafor", "ben@example.org", "198.51.100.9"}
	cleo = person{"u_cleo3", "Cleo Varga", "cleo@example.org", "192.0.2.33"}
)

func (p person) party() lethe.Party { return lethe.Party{ID: p.id, Name: p.name, Email: p.email} }
func (p person) values() []string   { return []string{p.id, p.name, p.email, p.ip} }
func (p person) who() lethe.Who     { return lethe.Who{Names: []string{p.email}} }

func (p person) does(action string) lethe.Event {
	return lethe.Event{Action: action, Context: json.RawMessage(`{"ip":"` + p.ip + `"}`)}.By(p.party())
}

func (p person) writes(note string) lethe.Event {
	event := p.does("note.written")
	event.Data, _ = json.Marshal(map[string]string{"note": note})
	return event
}

// members has a row for each who has joined.
var members = lethe.Projection{
	Name: "members", Log: logName,
	Schema:   `CREATE TABLE members (seq BIGINT PRIMARY KEY, subject TEXT NOT NULL, name TEXT NOT NULL)`,
	Personal: []lethe.PersonalColumns{{Table: "members", Subject: "subject", Columns: []string{"name"}}},
	Handlers: []lethe.Handler{{Action: "member.joined", Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO members VALUES ($1, $2, $3)`, event.Seq, event.Actor.Subject, event.Actor.Name)
	}}},
}

// counter counts the events of joining, in a table of its own name.
func counter(name string, reads ...string) lethe.Projection {
	return lethe.Projection{
		Name: name, Log: logName, Reads: reads, Schema: `CREATE TABLE ` + name + ` (seq BIGINT PRIMARY KEY)`,
		Handlers: []lethe.Handler{{Action: "member.joined", Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
			return tables.Exec(`INSERT INTO `+name+` VALUES ($1)`, event.Seq)
		}}},
	}
}

func (f *fixture) append(events ...lethe.Event) lethe.Appended {
	f.t.Helper()
	return testkit.Must(f.log.Append(f.ctx, events...))(f.t)
}

func (f *fixture) info() lethe.LogInfo {
	f.t.Helper()
	return testkit.Must(f.log.Info(f.ctx))(f.t)
}

func (f *fixture) keep(policy lethe.Retention) {
	f.t.Helper()
	testkit.Check(f.t, f.log.SetRetention(f.ctx, policy))
}

// tenDays keeps events in the database for one day, and in the archive until the tenth.
var tenDays = lethe.Retention{Keep: lethe.Day, ArchiveKeep: 10 * lethe.Day}

func (f *fixture) tryPrune() (lethe.Pruned, error) { return f.log.Prune(f.ctx, lethe.PruneOptions{}) }

func (f *fixture) prune() lethe.Pruned {
	f.t.Helper()
	return testkit.Must(f.tryPrune())(f.t)
}

// segment appends events, and takes two days to make a segment that ends with them.
func (f *fixture) segment(events ...lethe.Event) (last int64) {
	f.t.Helper()
	last = f.append(events...).LastSeq
	f.advance(2 * day)
	testkit.Check(f.t, f.log.RecordActivity(f.ctx, lethe.Activity{Name: "clock.moved"}))
	testkit.Must(f.log.Checkpoint(f.ctx))(f.t)
	f.prune()
	testkit.Equal(f.t, "pruned events", f.info().Pruned, last)
	return last
}

func collect(from iter.Seq2[lethe.StoredEvent, error]) (events []lethe.StoredEvent, err error) {
	for event, err := range from {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

// search returns what matches, oldest first.
func (f *fixture) search(text string) []lethe.StoredEvent {
	f.t.Helper()
	return testkit.Must(collect(f.log.Search(f.ctx, lethe.Query{Text: text, OldestFirst: true})))(f.t)
}

// text is the JSON of what matches.
func (f *fixture) text(query string) string {
	f.t.Helper()
	var text strings.Builder
	for _, event := range f.search(query) {
		text.Write(event.JSON)
	}
	return text.String()
}

func (f *fixture) person(p person) lethe.Person {
	f.t.Helper()
	return testkit.Must(f.log.Person(f.ctx, p.who()))(f.t)
}

func (f *fixture) subject(p person) string { return f.person(p).Subjects[0].ID }

func (f *fixture) isUnknown(p person) {
	f.t.Helper()
	failsWith(f.t, testkit.ErrOf(f.log.Person(f.ctx, p.who())), lethe.ErrUnknownPerson)
}

func (f *fixture) hold(who lethe.Who) string {
	f.t.Helper()
	return testkit.Must(f.log.PlaceHold(f.ctx, who, "case 114"))(f.t).ID
}

func (f *fixture) release(id string) []lethe.Receipt {
	f.t.Helper()
	return testkit.Must(f.log.ReleaseHold(f.ctx, id))(f.t).Erasures
}

func (f *fixture) erase(p person) lethe.Receipt {
	f.t.Helper()
	return testkit.Must(f.log.Erase(f.ctx, p.who(), ""))(f.t)
}

func (f *fixture) verify() lethe.Report {
	f.t.Helper()
	return testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{}))(f.t)
}

func (s *site) verifyArchive(publicKey string) lethe.Report {
	s.t.Helper()
	return testkit.Must(lethe.VerifyArchive(s.ctx, s.archive, lethe.VerifyOptions{PublicKey: publicKey}))(s.t)
}

// findings returns the codes of what the doctor finds.
func (f *fixture) findings() (codes string) {
	f.t.Helper()
	for _, finding := range testkit.Must(f.log.Doctor(f.ctx, lethe.DoctorOptions{}))(f.t).Findings {
		codes += finding.Code + " "
	}
	return codes
}

// isSound checks that nothing raises an alarm.
func (f *fixture) isSound() {
	f.t.Helper()
	if health := testkit.Must(f.log.Doctor(f.ctx, lethe.DoctorOptions{}))(f.t); !health.OK {
		f.t.Errorf("the doctor finds %+v", health.Findings)
	}
	testkit.Equal(f.t, "faults", f.verify().Faults, []lethe.Fault{})
	testkit.Equal(f.t, "faults in the archive", f.verifyArchive(f.log.PublicKey()).Faults, []lethe.Fault{})
}
