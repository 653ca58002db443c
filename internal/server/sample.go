package server

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// SampleLog is the log that holds made-up events.
const SampleLog = "sample"

const (
	sampleEvents = 500
	sampleSpan   = 30 * 24 * time.Hour
)

// FillSample puts a month of made-up events in the sample log, if that is empty.
func FillSample(ctx context.Context, store *lethe.Store) error {
	log, err := store.CreateLog(ctx, SampleLog)
	if err != nil {
		return err
	}
	// A key may have been made for the log before it was filled.
	for _, err := range log.Search(ctx, lethe.Query{Text: "-action:lethe.*", Limit: 1}) {
		return err
	}
	// Replicas that start in the same hour make the same events, which are duplicates.
	start := store.Now().UTC().Truncate(time.Hour).Add(-sampleSpan)
	random := rand.New(rand.NewPCG(1, 2))
	events := make([]lethe.Event, sampleEvents)
	for i := range events {
		events[i] = sampleEvent(random)
		events[i].ID = fmt.Sprintf("sample-%d", i+1)
		events[i].Time = start.Add(sampleSpan / sampleEvents * time.Duration(i)).Add(time.Duration(random.IntN(3600)) * time.Second)
	}
	_, err = log.Append(ctx, events...)
	return err
}

var sampleNames = []string{"Ana Müller", "Ben Okafor", "Chen Wei", "Dara Singh", "Eva Novak", "Farid Haddad"}

func samplePerson(number int) lethe.Party {
	first, _, _ := strings.Cut(sampleNames[number], " ")
	return lethe.Party{Type: "user", ID: fmt.Sprintf("u_%d", 17+number), Name: sampleNames[number], Email: strings.ToLower(first) + "@example.org"}
}

func sampleEvent(random *rand.Rand) lethe.Event {
	actor := random.IntN(len(sampleNames))
	event := lethe.Event{
		Source: "sample-app", Outcome: "success", Actor: new(samplePerson(actor)),
		Context: json.RawMessage(fmt.Sprintf(`{"ip":"203.0.113.%d"}`, 10+actor)),
	}
	project := lethe.Party{Type: "project", ID: "p_9", Name: "Billing"}
	other := samplePerson((actor + 1 + random.IntN(len(sampleNames)-1)) % len(sampleNames))
	switch kind := random.IntN(20); {
	case kind < 7:
		event.Action = "user.signed_in"
	case kind < 9:
		event.Action, event.Outcome, event.Data = "user.signed_in", "failure", json.RawMessage(`{"cause":"wrong password"}`)
	case kind < 15:
		event.Action, event.Targets = "invoice.paid", []lethe.Party{{Type: "invoice", ID: fmt.Sprintf("inv_%d", 1000+random.IntN(9000))}, project}
		event.Data = json.RawMessage(fmt.Sprintf(`{"cents":%d,"currency":"EUR"}`, 500*(1+random.IntN(200))))
	case kind < 17:
		event.Action, event.Targets = "member.invited", []lethe.Party{other, project}
	case kind < 19:
		event.Action, event.Targets, event.Data = "member.role_changed", []lethe.Party{other, project}, json.RawMessage(`{"from":"viewer","to":"admin"}`)
	default:
		event.Action, event.Targets = "project.exported", []lethe.Party{project}
	}
	return event
}
