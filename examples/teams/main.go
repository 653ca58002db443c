// Teams is a small event-sourced service. Its store is in ./lethe-data, and uses
// PostgreSQL if TEAMS_DATABASE holds a URL.
//
//	teams register u_1 'Ana Müller' ana@example.org
//	teams create billing 5
//	teams join billing u_1 'Head of payments'
//	teams roster billing
//	teams forget ana@example.org
//	teams lethe rebuild
//	teams lethe doctor
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/command"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := commands(lethe.Options{Database: os.Getenv("TEAMS_DATABASE")}, os.Stdout).ExecuteContext(ctx)
	stop()
	os.Exit(command.ExitCode(err))
}

func commands(place lethe.Options, out io.Writer) *cobra.Command {
	options := withCode(place, out)
	root := &cobra.Command{Use: "teams", SilenceUsage: true}
	root.SetOut(out)

	// "teams lethe rebuild", "prune", "doctor" and the rest now run with this code.
	root.AddCommand(command.New(&command.Options{Store: options, Log: logName}))

	add := func(usage string, run func(ctx context.Context, s *Service, args []string) error) {
		root.AddCommand(&cobra.Command{
			Use:  usage,
			Args: cobra.ExactArgs(strings.Count(usage, " ")),
			RunE: func(cmd *cobra.Command, args []string) error {
				return withService(cmd.Context(), options, func(s *Service) error { return run(cmd.Context(), s, args) })
			},
		})
	}
	add("register USER NAME EMAIL", func(ctx context.Context, s *Service, args []string) error {
		return s.Register(ctx, UserRegistered{ID: args[0], Name: args[1], Email: args[2]})
	})
	add("create TEAM SEATS", func(ctx context.Context, s *Service, args []string) error {
		seats, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		return s.Create(ctx, TeamCreated{Team: args[0], Seats: seats})
	})
	add("join TEAM USER TITLE", func(ctx context.Context, s *Service, args []string) error {
		return s.Join(ctx, MemberJoined{Team: args[0], User: args[1], Title: args[2]})
	})
	add("roster TEAM", func(ctx context.Context, s *Service, args []string) error {
		lines, err := s.Roster(ctx, args[0])
		for _, line := range lines {
			fmt.Fprintln(out, line)
		}
		return err
	})
	add("forget USER|EMAIL", func(ctx context.Context, s *Service, args []string) error {
		return s.Forget(ctx, args[0])
	})
	return root
}

func withService(ctx context.Context, options lethe.Options, use func(*Service) error) (err error) {
	store, err := lethe.Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	service, err := newService(ctx, store)
	if err != nil {
		return err
	}
	return use(service)
}
