package cli

import (
	"bufio"
	"context"
	"errors"
	"strings"
)

// canAsk refuses a command that destroys something, if it has neither --yes nor
// anyone to ask. The preview is how to see what it would destroy.
func (a *app) canAsk(deed, preview string) error {
	if a.yes || isTerminal(a.stdin) {
		return nil
	}
	return usagef("%s cannot be undone, and there is no terminal to ask on: look with %s, then add --yes", deed, a.program.spell(preview))
}

// confirm asks a question, to which anything but yes is no. Then the error says
// what was left undone.
func (a *app) confirm(ctx context.Context, question, undone string) error {
	a.messages.Print(question + " [y/N] ")
	// A read from a terminal cannot be cancelled, so a signal abandons it.
	answers := make(chan string, 1)
	go func() {
		answer, err := bufio.NewReader(a.stdin).ReadString('\n')
		if err != nil {
			a.messages.Print("\n")
			answer = ""
		}
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New(undone)
	case <-ctx.Done():
		a.messages.Print("\n")
		return both(ctx.Err(), errors.New(undone))
	}
}
