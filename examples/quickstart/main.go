// Command quickstart appends an event, erases the person in it, and verifies the log.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lethe/lethe"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	store, err := lethe.Open(ctx, lethe.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	log, err := store.CreateLog(ctx, "default")
	if err != nil {
		return err
	}

	_, err = log.Append(ctx, lethe.Event{
		Action:  "member.invited",
		Actor:   &lethe.Party{ID: "u_17", Name: "Ana Müller", Email: "ana@example.org"},
		Targets: []lethe.Party{{ID: "u_42", Name: "Ben Okafor"}},
	})
	if err != nil {
		return err
	}
	if _, err := log.Erase(ctx, lethe.Who{Names: []string{"ana@example.org"}}, "ticket 4711"); err != nil {
		return err
	}

	for event, err := range log.Search(ctx, lethe.Query{Text: "action:member.*"}) {
		if err != nil {
			return err
		}
		fmt.Println(event.Actor.Name, "invited", event.Targets[0].Name)
	}
	report, err := log.Verify(ctx, lethe.VerifyOptions{})
	if err != nil {
		return err
	}
	fmt.Println("verified:", report.OK)
	return nil
}
