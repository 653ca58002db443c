package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/lethe/lethe"
)

var (
	errAddressTaken = errors.New("that address is taken")
	errNoTeam       = errors.New("there is no such team")
	errTeamFull     = errors.New("the team has no seat left")
)

// withCode adds the service's code to the options of a store. The listener stands
// for sending mail: it runs once, after the commit, and never in a rebuild.
func withCode(options lethe.Options, outbox io.Writer) lethe.Options {
	options.Projections = []lethe.Projection{users, rosters}
	options.Listeners = []lethe.Listener{
		lethe.Listen(userRegistered, func(_ context.Context, event lethe.Typed[UserRegistered]) {
			fmt.Fprintf(outbox, "To %s: Welcome, %s!\n", event.Value.Email, event.Value.Name)
		}),
	}
	return options
}

// Service keeps users and teams. Its state is the log; its tables are derived.
type Service struct {
	log *lethe.Log
	db  *sql.DB
}

func newService(ctx context.Context, store *lethe.Store) (*Service, error) {
	log, err := store.CreateLog(ctx, logName)
	if err != nil {
		return nil, err
	}
	return &Service{log, store.DB()}, nil
}

// Register adds a user whose address nobody has. Update holds the log's lock from
// the check to the commit, so two requests cannot both find the address free.
func (s *Service) Register(ctx context.Context, user UserRegistered) error {
	return s.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		var taken bool
		err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM users WHERE lower(email) = lower($1))`, user.Email).Scan(&taken)
		if err != nil {
			return err
		}
		if taken {
			return errAddressTaken
		}
		_, err = tx.AppendStream(ctx, "user/"+user.ID, 0, userRegistered.New(user))
		return err
	})
}

// Create expects version 0, so it fails with a [*lethe.ConflictError] if the team exists.
func (s *Service) Create(ctx context.Context, team TeamCreated) error {
	_, err := s.log.AppendStream(ctx, "team/"+team.Team, 0, teamCreated.New(team))
	return err
}

// Join gives a user a seat. It takes no lock: if someone else joined since the team
// was read, the append is refused, and it decides again.
func (s *Service) Join(ctx context.Context, member MemberJoined) error {
	stream := "team/" + member.Team
	for {
		free := 0
		version, err := s.log.LoadStream(ctx, stream,
			lethe.When(teamCreated, func(event lethe.Typed[TeamCreated]) { free = event.Value.Seats }),
			lethe.When(memberJoined, func(lethe.Typed[MemberJoined]) { free-- }))
		switch {
		case err != nil:
			return err
		case version == 0:
			return errNoTeam
		case free <= 0:
			return errTeamFull
		}
		_, err = s.log.AppendStream(ctx, stream, version, memberJoined.New(member))
		if _, conflict := errors.AsType[*lethe.ConflictError](err); !conflict {
			return err
		}
	}
}

// Roster describes a team's members, from the projections.
func (s *Service) Roster(ctx context.Context, team string) (lines []string, err error) {
	rows, err := s.db.QueryContext(ctx, `
		SELECT id || ': ' || name || ' <' || email || '>, ' || title
		FROM members JOIN users ON id = user_id WHERE team = $1 ORDER BY id`, team)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var line string
		if err := rows.Scan(&line); err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, rows.Err()
}

// Forget erases a user, by address or id. Lethe redacts the projections itself.
func (s *Service) Forget(ctx context.Context, user string) error {
	_, err := s.log.Erase(ctx, lethe.Who{Names: []string{user}}, "the user asked")
	return err
}
