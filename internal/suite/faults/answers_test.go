package faults

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/suite/faults/harness"
)

// interview puts questions to a store. An error is an answer too.
type interview struct {
	*harness.Replica
	ctx     context.Context
	answers []string
}

func (i *interview) hear(question string) func(answer any, err error) {
	return func(answer any, err error) {
		text, _ := json.Marshal(answer)
		i.answers = append(i.answers, fmt.Sprintf("%s is %.150s, %v (%.4x)", question, text, err, sha256.Sum256(text)))
	}
}

func firstDifference(honest, got []string) string {
	for i, want := range honest {
		if i == len(got) || got[i] != want {
			return fmt.Sprintf("%s, and was %s", got[min(i, len(got)-1)], want)
		}
	}
	return ""
}

func collect(events iter.Seq2[lethe.StoredEvent, error], show func(lethe.StoredEvent) string) (shown []string, err error) {
	for event, err := range events {
		if err != nil {
			return shown, err
		}
		shown = append(shown, show(event))
	}
	return shown, nil
}

func whole(event lethe.StoredEvent) string { return string(event.JSON) }

// answers reads all that the store holds, and then writes, which shows what no read does.
func (s *specimen) answers() []string {
	ctx := s.t.Context()
	replica, err := s.Open(ctx)
	if err != nil {
		return []string{err.Error()}
	}
	defer replica.Close()
	i := &interview{Replica: replica, ctx: ctx}
	i.aboutLogs()
	i.aboutVisits(s.visits)
	i.hear("the projection")(i.projection())
	i.aboutAccounts(s.keys)
	i.aboutUsers(s.users, s.tokens)
	i.aboutFollowers(&s.webhook)
	i.write(s.visits)
	i.signIn()
	return i.answers
}

func (i *interview) aboutLogs() {
	for _, name := range logs {
		log, err := i.Store.Log(i.ctx, name)
		if i.hear("opening "+name)(nil, err); err != nil {
			continue
		}
		i.hear("the checkpoint of " + name)(log.Checkpoint(i.ctx))
		i.hear("every event of " + name)(collect(log.Search(i.ctx, lethe.Query{}), whole))
		i.hear("the description of " + name)(log.Info(i.ctx))
		i.hear("the policy of " + name)(log.Retention(i.ctx))
		i.hear("the holds of " + name)(log.Holds(i.ctx))
		i.hear("the waiting erasures of " + name)(log.WaitingErasures(i.ctx))
	}
	for _, query := range []string{"until:2002-01-01", "since:2002-01-01 -action:filler.added", "action:lethe.*", "stream:room/0", "stream:room/1"} {
		i.hear(query)(collect(i.Search(i.ctx, lethe.Query{Text: query, OldestFirst: true}), whole))
	}
}

func (i *interview) aboutVisits(visits []lethe.StoredEvent) {
	asked := map[string]bool{}
	for _, visit := range visits {
		if label := harness.Label(visit); !asked[label] {
			asked[label] = true
			actor := harness.Visit("", label).Actor
			i.hear("the events of " + label)(collect(i.Search(i.ctx, lethe.Query{Text: "person:" + actor.Email}), whole))
			i.hear("the person " + label)(i.Log.Person(i.ctx, who(actor.ID)))
			i.hear("the proof of " + visit.ID)(i.Log.ProveInclusion(i.ctx, visit.Seq))
			if visit.Erased && visit.Actor.Subject != "" {
				i.hear("the receipt of " + label)(i.Log.Erase(i.ctx, who(visit.Actor.Subject), ""))
			}
		}
	}
}

func (i *interview) aboutAccounts(keys []string) {
	accounts, err := account.New(i.Store, account.Options{})
	if i.hear("opening the accounts")(nil, err); err != nil {
		return
	}
	for _, key := range keys {
		i.hear("the account of a key")(accounts.Authenticate(i.ctx, key))
	}
	i.hear("the accounts")(accounts.List(i.ctx, ""))
}

func (i *interview) projection() (all []string, err error) {
	rows, err := i.Store.DB().QueryContext(i.ctx, `SELECT seq || ' ' || subject || ' ' || name FROM visits ORDER BY seq`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		all = append(all, "")
		if err := rows.Scan(&all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// write makes no new subject, whose id would be another each time.
func (i *interview) write(visits []lethe.StoredEvent) {
	var again, late []lethe.Event
	for _, visit := range visits {
		event := harness.Visit(visit.ID, harness.Label(visit))
		event.Stream = visit.Stream
		again, late = append(again, event), append(late, harness.Visit("late-"+visit.ID, harness.Label(visit)))
	}
	i.hear("appending every visit again")(i.Log.Append(i.ctx, again...))
	i.hear("appending a late visit of everyone")(i.Log.Append(i.ctx, late...))
	for _, stream := range []string{"room/0", "room/1"} {
		i.hear("appending to " + stream)(i.Log.AppendStream(i.ctx, stream, lethe.AnyVersion, lethe.Event{Action: "room.swept"}))
	}
	for _, label := range []string{"held", harness.Label(visits[len(visits)-1])} {
		receipt, err := i.Log.Erase(i.ctx, who("id-"+label), "")
		i.hear("erasing "+label)([]string{string(receipt.State), strings.Join(receipt.Subjects, " ")}, err)
	}
	i.hear("the projection afterwards")(i.projection())
	i.hear("a rebuild")(nil, i.Rebuild(i.ctx))
	i.hear("the rebuilt projection")(i.projection())
}
