package cli

import (
	"bufio"
	"context"
	"strings"
)

// canAsk refuses a command that destroys something, if it has neither --yes nor
// anyone to ask.
func (a *app) canAsk(command string) error {
	if a.yes || isTerminal(a.stdin) {
		return nil
	}
	return usagef("%s cannot be undone, and there is no terminal to ask on: look with --dry-run, then add --yes", command)
}

// confirm asks a question, to which anything but yes is no.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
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
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		a.messages.Print("\n")
		return false, ctx.Err()
	}
}
