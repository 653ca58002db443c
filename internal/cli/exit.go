package cli

import (
	"context"
	"errors"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/model"
)

// Exit codes, which scripts depend on.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// usagef makes an error that exits as wrong usage.
var usagef = model.Invalidf

// exit reports each of a command's errors with its next step, and picks the code.
func (a *app) exit(ctx context.Context, command *cobra.Command, err error) int {
	code := exitDone
	for _, err := range split(err) {
		if errors.Is(err, errClosedPipe) {
			continue
		}
		text, next := err.Error(), nextStep(err)
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			text = "interrupted"
		}
		if errors.Is(err, lethe.ErrInvalid) && code != exitFailed {
			code, next = exitUsage, "See `"+command.CommandPath()+" --help`."
		} else {
			code = exitFailed
		}
		a.messages.Print("lethe: " + hidePasswords(text) + "\n")
		if next != "" {
			a.messages.Print(a.program.spell(next) + "\n")
		}
	}
	return code
}

// failures are errors that are reported one by one, such as a command's and
// then that of closing its store.
type failures []error

func (f failures) Error() string   { return errors.Join(f...).Error() }
func (f failures) Unwrap() []error { return f }

// both keeps two errors, either of which may be nil.
func both(first, second error) error {
	if all := append(split(first), split(second)...); len(all) > 0 {
		return failures(all)
	}
	return nil
}

func split(err error) []error {
	if all, ok := errors.AsType[failures](err); ok {
		return all
	}
	if err == nil {
		return nil
	}
	return []error{err}
}

var nextSteps = []struct {
	cause error
	step  string
}{
	{lethe.ErrNoStore, "Point --data or --database at the store, or make one with `lethe import PATH`."},
	{lethe.ErrNoLog, "`lethe log list` shows the logs; choose one with --log, or make one with `lethe log create NAME`."},
	{lethe.ErrNewerStore, "Upgrade lethe. The store has not been changed."},
	{lethe.ErrWrongMasterKey, "Point --master-key at the key that this store was made with, or was last rotated to. A backup needs the key of its time."},
	{lethe.ErrWrongArchive, "Point --archive at the archive that this store was made with."},
	{lethe.ErrKeyLost, "`lethe doctor` names the subjects. Restore their keys from a backup of the database, or give them up with `lethe subject acknowledge-loss`."},
	{lethe.ErrMissingProjection, "Run this command from the application that has the projection. If none has it any more, remove it with `lethe projection drop NAME`."},
	{account.ErrNoAccount, "`lethe account list` shows the accounts."},
	{lethe.ErrNoHold, "`lethe hold list` shows the holds that stand."},
	{lethe.ErrHeld, "`lethe hold list --log NAME` shows the log's holds, and `lethe hold release` ends one."},
	{lethe.ErrDamaged, "`lethe verify` lists the damage."},
	{lethe.ErrUnknownPerson, "Give an id, a login or an e-mail address exactly as `lethe search --json` shows it. Nothing leads to someone who was erased."},
}

func nextStep(err error) string {
	if _, ok := errors.AsType[*lethe.AmbiguousError](err); ok {
		return "`lethe subject show` tells them apart. Then give the subject ids that you mean, or add --source."
	}
	if _, ok := errors.AsType[*lethe.UnknownCommitError](err); ok {
		return "Run the command again. What was stored will count as a duplicate."
	}
	if _, ok := errors.AsType[*lethe.ProjectionError](err); ok {
		return "Mend the projection's handler, and run the command again."
	}
	for _, next := range nextSteps {
		if errors.Is(err, next.cause) {
			return next.step
		}
	}
	return ""
}

var passwords = regexp.MustCompile(`(?i)(:/+[^\s:/@]*:)\S*(@)|(password=)[^\s&]*`)

// hidePasswords covers a database URL that was typed where it does not belong,
// which whatever refuses it then quotes.
func hidePasswords(text string) string { return passwords.ReplaceAllString(text, "${1}${3}xxxxx${2}") }
