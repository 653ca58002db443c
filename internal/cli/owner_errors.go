package cli

import (
	"errors"
	"fmt"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/internal/cli/owner"
)

const recoverStep = "`lethe owner challenge` and `lethe owner claim`, with new ids, replace the owner's key."

var ownerSteps = map[error]string{
	delivery.ErrConflict:    "Repeat the first command exactly, or use a new --mutation.",
	delivery.ErrLost:        "It is never made again. " + recoverStep,
	owner.ErrProvisioned:    recoverStep,
	owner.ErrNotProvisioned: "Make it with `lethe owner provision`.",
	owner.ErrBadCode:        "Get another with `lethe owner challenge` and a new --mutation.",
	owner.ErrRecoveryOpen:   "Acknowledge that mutation. If its file is lost, run `lethe account revoke` on that account, and claim again.",
}

// withOwnerStep adds what to do next to the error of an owner command.
func withOwnerStep(err error, spell func(string) string) error {
	if _, unknown := errors.AsType[*lethe.UnknownCommitError](err); unknown {
		// Not wrapped: the usual next step speaks of duplicates.
		return errors.New(err.Error() + "\n" + "Run the same command again. It goes on with the same secret.")
	}
	for cause, step := range ownerSteps {
		if errors.Is(err, cause) {
			return fmt.Errorf("%w\n%s", err, spell(step))
		}
	}
	return err
}
