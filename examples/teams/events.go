package main

import "github.com/lethe/lethe"

// UserRegistered starts the stream "user/ID". The id says nothing about the person,
// because a stream's name is stored in the clear.
type UserRegistered struct {
	ID    string `json:"id"`
	Name  string `json:"name" pii:"true"`
	Email string `json:"email" pii:"email"`
}

// TeamCreated starts the stream "team/NAME".
type TeamCreated struct {
	Team  string `json:"team"`
	Seats int    `json:"seats"`
}

// MemberJoined is on the team's stream, yet its Title belongs to the user.
type MemberJoined struct {
	Team  string `json:"team"`
	User  string `json:"user"`
	Title string `json:"title" pii:"true"`
}

var (
	userRegistered = lethe.MustRegister[UserRegistered]("user.registered", lethe.OwnedByStream())
	teamCreated    = lethe.MustRegister[TeamCreated]("team.created")
	memberJoined   = lethe.MustRegister[MemberJoined]("team.member_joined", lethe.OwnedBy("User"))
)
