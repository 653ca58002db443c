package released

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
)

// answer is anything that can be written as JSON.
type answer = any

// object has answers by name. Leave prose out of it, because a later version may reword that.
type object = map[string]answer

// answers asks all that the files in answers/ hold. A question may be added, but none may go.
func (s *site) answers() object {
	all := object{}
	for name := range s.facts.PublicKeys {
		if events := s.search(name, ""); name == ticks {
			all[name] = object{"events": len(events), "sha256": digest(events)}
		} else {
			all["events-"+name] = events
		}
	}
	all["logs"], all["searches"], all["people"], all["state"] = s.askLogs(), s.askSearches(), s.askPeople(), s.askState()
	all["access"], all["directory"] = s.askAccess(), s.askDirectory()
	all["destinations"] = testkit.Must(s.forwarder().List(s.ctx, s.log(hotel)))(s.t)
	return all
}

func digest(events []lethe.StoredEvent) string {
	hash := sha256.New()
	for _, event := range events {
		fmt.Fprintf(hash, "%d %q %q %d\n", event.Seq, event.ID, event.Action, event.When().UnixMicro())
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (s *site) askLogs() object {
	logs := object{}
	for _, info := range testkit.Must(s.store.Logs(s.ctx))(s.t) {
		log := s.log(info.Name)
		report := testkit.Must(log.Verify(s.ctx, lethe.VerifyOptions{PublicKey: s.facts.PublicKeys[info.Name]}))(s.t)
		logs[info.Name] = object{
			"info": info, "public_key": log.PublicKey(), "retention": testkit.Must(log.Retention(s.ctx))(s.t),
			"holds": testkit.Must(log.Holds(s.ctx))(s.t), "waiting": testkit.Must(log.WaitingErasures(s.ctx))(s.t),
			"verified": object{"events": report.Events, "archived": report.Archived, "expired": report.Expired, "segments": report.Segments, "losses": report.Losses},
		}
	}
	return logs
}

func (s *site) askSearches() object {
	found := object{}
	for log, queries := range map[string][]string{
		hotel:    {"actor:ana@example.org", "actor:anam", "actor:ben@example.org", "target:lobby", "target:u_dara", "action:guest.*", "stream:prices", "outcome:success"},
		imported: {"actor:pilar@example.org", "target:radek@example.org"},
		ticks:    {"actor:ana@example.org", "action:user.login", "target:lobby"},
	} {
		for _, query := range queries {
			var seqs []int64
			for _, event := range s.search(log, query) {
				seqs = append(seqs, event.Seq)
			}
			found[log+" "+query] = seqs
		}
	}
	return found
}

func (s *site) askPeople() object {
	people := object{}
	for _, name := range []string{ana.Email, ben.Email, chen.Email, dara.Email, emil.Email, farah.Email, "u_night", "NÖOR.STRASSE@example.org"} {
		person, err := s.log(hotel).Person(s.ctx, lethe.Who{Names: []string{name}})
		if errors.Is(err, lethe.ErrUnknownPerson) {
			people[name] = "unknown"
			continue
		}
		testkit.Check(s.t, err)
		subjects := object{}
		for _, subject := range person.Subjects {
			subjects[subject.ID] = object{"state": subject.State, "aliases": subject.Aliases}
		}
		people[name] = object{"subjects": subjects, "holds": person.Holds, "events": person.Events, "archived": person.Archived, "shared": person.Shared}
	}
	return people
}

func (s *site) askState() object {
	var prices []string
	for stored, err := range s.log(hotel).ReadStream(s.ctx, "prices", 1) { // the first has expired
		testkit.Check(s.t, err)
		prices = append(prices, fmt.Sprintf("version %d: %d cents", stored.StreamVersion, testkit.Must(priceSet.Decode(stored))(s.t).Value.Cents))
	}
	first, repeated := s.closeDoorOnce()
	return object{
		"rooms": s.rooms(), "prices": prices, "once": object{"answer": first, "repeated": repeated},
		"subscription resumes at": s.subscribe(func(lethe.StoredEvent) bool { return true }).Seq,
	}
}

func (s *site) rooms() (guests []string) {
	rows := testkit.Must(s.store.DB().QueryContext(s.ctx, `SELECT number || ' ' || guest || ' ' || age FROM rooms ORDER BY number`))(s.t)
	defer rows.Close()
	for rows.Next() {
		var guest string
		testkit.Check(s.t, rows.Scan(&guest))
		guests = append(guests, guest)
	}
	testkit.Check(s.t, rows.Err())
	return guests
}

func (s *site) askAccess() object {
	keys, deliveries := object{}, object{}
	for name, key := range s.facts.Keys {
		found, err := s.accounts().Authenticate(s.ctx, key)
		if keys[name] = found; errors.Is(err, account.ErrBadKey) {
			keys[name] = "refused"
		} else {
			testkit.Check(s.t, err)
		}
	}
	for _, mutation := range []string{"owner-1", "owner-2", "code-1", "code-2"} {
		deliveries[mutation] = testkit.Must(s.owner().Lookup(s.ctx, s.store.DB(), mutation))(s.t)
	}
	deliveries["code-3"] = testkit.Must(s.owner().Match(s.ctx, s.store.DB(), "code-3", s.facts.Code))(s.t)
	return object{
		"keys": keys, "accounts": testkit.Must(s.accounts().List(s.ctx, ""))(s.t), "deliveries": deliveries,
		"sign_in": testkit.Must(directory.Authenticate(s.ctx, s.store, s.facts.SignIn))(s.t),
	}
}

func (s *site) askDirectory() object {
	t, d, all := s.t, s.users(), directory.Page{}
	groups := testkit.Must(d.Groups(s.ctx, directory.GroupQuery{}, all))(t)
	return object{
		"users": testkit.Must(d.Users(s.ctx, "", all))(t), "deleted": testkit.Must(d.Users(s.ctx, directory.Deleted, all))(t),
		"groups": groups, "members": testkit.Must(d.Members(s.ctx, groups[0].ID, all))(t),
		"links":     testkit.Must(d.Links(s.ctx, directory.LinkQuery{Provider: "staff"}, all))(t),
		"providers": testkit.Must(d.Providers(s.ctx))(t), "client_secret": testkit.Must(d.ClientSecret(s.ctx, "staff"))(t),
		"policy": testkit.Must(d.Policy(s.ctx))(t), "feed": testkit.Must(d.Feed(s.ctx, "", 10))(t), "agents": testkit.Must(d.Agents(s.ctx))(t),
	}
}

// differences lists where an answer departs from the kept one. If mayGrow, it may have new members.
func differences(path string, got, want answer, mayGrow bool) (found []string) {
	switch want := want.(type) {
	case object:
		if got, ok := got.(object); ok && (mayGrow || len(got) == len(want)) {
			for name := range want {
				found = append(found, differences(path+"."+name, got[name], want[name], mayGrow)...)
			}
			return found
		}
	case []answer:
		if got, ok := got.([]answer); ok && len(got) == len(want) {
			for i := range want {
				found = append(found, differences(fmt.Sprintf("%s[%d]", path, i), got[i], want[i], mayGrow)...)
			}
			return found
		}
	default:
		if list, isList := got.([]answer); got == want || want == nil && isList && len(list) == 0 {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s:\n got %.600s\nwant %.600s", path, fmt.Sprint(got), fmt.Sprint(want))}
}

func (s *site) compare(name string, got, want answer, mayGrow bool) {
	s.t.Helper()
	var decoded answer
	testkit.Check(s.t, json.Unmarshal(testkit.Must(json.Marshal(got))(s.t), &decoded))
	for _, difference := range differences(name, decoded, want, mayGrow) {
		s.t.Error(difference)
	}
}
