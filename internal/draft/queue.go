package draft

import (
	"encoding/json"
	"time"

	"github.com/lethe/lethe/internal/model"
)

// queued is a draft as it waits in the inbox, for a process that may not know its
// type. It is part of the stored format.
type queued struct {
	Text    string         `json:"event"`
	ID      string         `json:"id"`
	AddedID bool           `json:"added_id"`
	Time    time.Time      `json:"time,omitzero"`
	People  []queuedPerson `json:"people"`
	Values  []queuedValue  `json:"values"`
}

type queuedPerson struct {
	Aliases   []model.Alias `json:"aliases"`
	SubjectAt int           `json:"subject_at"`
}

type queuedValue struct {
	Start  int   `json:"start"`
	End    int   `json:"end"`
	Owners []int `json:"owners"`
}

type queue struct {
	Version  int       `json:"v"`
	QueuedAt time.Time `json:"queued_at"`
	Events   []queued  `json:"events"`
}

// EncodeQueue writes drafts for the inbox. The result is as personal as they are.
func EncodeQueue(drafts []*Draft, now time.Time) ([]byte, error) {
	q := queue{Version: 1, QueuedAt: now.UTC()}
	for _, d := range drafts {
		event := queued{Text: d.Text, ID: d.ID, AddedID: d.AddedID, Time: d.Time}
		for _, person := range d.People {
			event.People = append(event.People, queuedPerson(person))
		}
		for _, value := range d.Values {
			event.Values = append(event.Values, queuedValue(value))
		}
		q.Events = append(q.Events, event)
	}
	return json.Marshal(q)
}

// DecodeQueue reads what EncodeQueue wrote, which must be known to be authentic.
func DecodeQueue(text []byte) ([]*Draft, error) {
	var q queue
	if json.Unmarshal(text, &q) != nil || q.Version != 1 {
		return nil, model.ErrNewerStore
	}
	drafts := make([]*Draft, len(q.Events))
	for i, event := range q.Events {
		drafts[i] = &Draft{Text: event.Text, ID: event.ID, AddedID: event.AddedID, Time: event.Time, QueuedAt: q.QueuedAt}
		for _, person := range event.People {
			drafts[i].People = append(drafts[i].People, Person(person))
		}
		for _, value := range event.Values {
			drafts[i].Values = append(drafts[i].Values, Value(value))
		}
	}
	return drafts, nil
}
