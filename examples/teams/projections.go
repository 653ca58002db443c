package main

import "github.com/lethe/lethe"

const logName = "teams"

// users has no unique index on email: every erased user's reads "[redacted]".
// Register checks that an address is free instead.
var users = lethe.Projection{
	Name: "users",
	Log:  logName,
	Schema: `
		CREATE TABLE users (id TEXT PRIMARY KEY, subject TEXT NOT NULL, name TEXT NOT NULL, email TEXT NOT NULL);
		CREATE INDEX users_by_email ON users (lower(email));`,
	Personal: []lethe.PersonalColumns{{Table: "users", Subject: "subject", Columns: []string{"name", "email"}}},
	Handlers: []lethe.Handler{
		lethe.On(userRegistered, func(tables lethe.Tables, event lethe.Typed[UserRegistered]) error {
			user := event.Value
			return tables.Exec(`INSERT INTO users VALUES ($1, $2, $3, $4)`, user.ID, event.Subject, user.Name, user.Email)
		}),
	},
}

var rosters = lethe.Projection{
	Name: "rosters",
	Log:  logName,
	Schema: `
		CREATE TABLE members (
			team    TEXT NOT NULL,
			user_id TEXT NOT NULL REFERENCES users (id),
			subject TEXT NOT NULL,
			title   TEXT NOT NULL,
			PRIMARY KEY (team, user_id)
		);`,
	Personal: []lethe.PersonalColumns{{Table: "members", Subject: "subject", Columns: []string{"title"}}},
	Handlers: []lethe.Handler{
		lethe.On(memberJoined, func(tables lethe.Tables, event lethe.Typed[MemberJoined]) error {
			member := event.Value
			return tables.Exec(`INSERT INTO members VALUES ($1, $2, $3, $4)`, member.Team, member.User, event.Subject, member.Title)
		}),
	},
}
