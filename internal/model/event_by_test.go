package model

import "testing"

func TestByGivesACopyAnActor(t *testing.T) {
	event := Event{Action: "member.joined"}
	got := event.By(Party{ID: "u_17"})
	if got.Action != event.Action || got.Actor == nil || got.Actor.ID != "u_17" || event.Actor != nil {
		t.Errorf("got %+v from %+v", got, event)
	}
}
