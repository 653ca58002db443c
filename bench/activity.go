package main

import (
	"context"
	"strings"

	"github.com/lethe/lethe"
)

// activity is the data of the typed event.
type activity struct {
	Actor  string `json:"actor"`
	Name   string `json:"name" pii:"true"`
	Email  string `json:"email" pii:"email"`
	IP     string `json:"ip" pii:"true"`
	Verb   string `json:"verb"`
	Target string `json:"target"`
	Note   string `json:"note"`
}

var activityRecorded = lethe.MustRegister[activity]("activity.recorded", lethe.OwnedBy("Actor"))

// activityFrame is the event as JSON, without the values that vary.
const activityFrame = `{"id":"","source":"bench","action":"activity.recorded","time":"",` +
	`"data":{"actor":"","name":"","email":"","ip":"","verb":"","target":"","note":""}}`

// activityOf makes a typed event of a line, with the note drawn out to the same size.
func activityOf(line []byte) (lethe.Event, error) {
	id, note := stringAfter(line, `{"id":"`), stringAfter(line, `"note":"`)
	value := activity{
		Actor: actorOf(line), Name: stringAfter(line, `"name":"`), Email: stringAfter(line, `"email":"`),
		IP: stringAfter(line, `"ip":"`), Verb: actionOf(line), Target: "t_" + stringAfter(line, `"id":"t_`),
	}
	room := eventBytes - len(activityFrame)
	for _, part := range [...]string{id, stringAfter(line, `"time":"`), value.Actor, value.Name, value.Email, value.IP, value.Verb, value.Target} {
		room -= len(part)
	}
	value.Note = strings.Repeat(note, room/len(note)+1)[:room]

	event := activityRecorded.New(value)
	at, err := timeOf(line)
	event.ID, event.Source, event.Time = id, "bench", at
	return event, err
}

var actorCounts = []lethe.Projection{{
	Name: "actors",
	Log:  logName,
	Schema: `CREATE TABLE actors (
		id TEXT PRIMARY KEY, subject TEXT NOT NULL, name TEXT NOT NULL, email TEXT NOT NULL, events BIGINT NOT NULL)`,
	Personal: []lethe.PersonalColumns{{Table: "actors", Subject: "subject", Columns: []string{"name", "email"}}},
	Handlers: []lethe.Handler{lethe.On(activityRecorded, func(tables lethe.Tables, event lethe.Typed[activity]) error {
		return tables.Exec(`INSERT INTO actors VALUES ($1, $2, $3, $4, 1) ON CONFLICT (id) DO UPDATE
			SET subject = excluded.subject, name = excluded.name, email = excluded.email, events = actors.events + 1`,
			event.Value.Actor, event.Subject, event.Value.Name, event.Value.Email)
	})},
}}

// withActors runs a trial's work with the projection, and then checks that the
// projection has counted each event once, under a name that can be read.
func (t *trial) withActors(ctx context.Context, work func(*lethe.Store, *lethe.Log) error) error {
	return t.withStore(ctx, lethe.Options{Projections: actorCounts}, func(store *lethe.Store, log *lethe.Log) error {
		if err := work(store, log); err != nil {
			return err
		}
		var counted int64
		err := store.DB().QueryRowContext(ctx, `SELECT coalesce(sum(events), 0) FROM actors WHERE name <> $1`, lethe.Redacted).Scan(&counted)
		if err != nil {
			return err
		}
		return checkCount("events in the projection", counted, t.Events)
	})
}
