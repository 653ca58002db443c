package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

// maxNoteFile is several times the receipt of the largest erasure.
const maxNoteFile = 16 << 20

// readNote reads a signed note as it was printed, or from the JSON that held it.
func readNote(path, what string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxNoteFile {
		return nil, usagef("%s is over 16 MiB, so it is not a %s", path, what)
	}
	text, err := readLines(path)
	if err != nil {
		return nil, usagef("reading the %s: %v", what, err)
	}
	if strings.HasPrefix(text, "{") {
		for _, member := range gjson.GetMany(text, "signed", "checkpoint") {
			if member.Type == gjson.String {
				return []byte(member.Str), nil
			}
		}
	}
	return []byte(text), nil
}

func openBundle(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usagef("reading the bundle: %v", err)
	}
	return file, nil
}

func (a *app) verifyBundle(ctx context.Context, path string, options lethe.VerifyOptions) (lethe.Report, error) {
	if path == standardStream {
		return lethe.VerifyBundle(ctx, a.stdin, options)
	}
	file, err := openBundle(path)
	if err != nil {
		return lethe.Report{}, err
	}
	defer file.Close()
	return lethe.VerifyBundle(ctx, file, options)
}

func verifyReceipt(path string, options lethe.VerifyOptions) (lethe.Report, error) {
	signed, err := readNote(path, "receipt")
	if err != nil {
		return lethe.Report{}, err
	}
	return lethe.VerifyReceipt(signed, options)
}

// saveReceipt writes the signed receipt, if a file was named for it.
func (a *app) saveReceipt(path string, receipt lethe.Receipt) error {
	if path == "" {
		return nil
	}
	err := fmt.Errorf("it could not be signed: %s", receipt.Unsigned)
	if receipt.Signed != "" {
		err = writeWhole(path, func(w io.Writer) error {
			_, err := io.WriteString(w, receipt.Signed)
			return err
		})
	}
	if err != nil {
		a.notef("For the receipt, run `lethe erase %s --receipt FILE --yes`.", strings.Join(receipt.Subjects, " "))
		return fmt.Errorf("the erasure is recorded, but its receipt was not written: %w", err)
	}
	a.notef("Wrote the signed receipt to %s.", path)
	return nil
}

func ownKeyWarning(what string) string {
	return "WARNING: the only key is the one that the " + what + " itself supplies, so anyone could have made it. Give --public-key to learn who did."
}

func (a *app) describeOwnKey(report lethe.Report, what string) {
	if report.OwnKey != "" {
		a.out.line(ownKeyWarning(what))
		a.out.linef("Its key is %s", report.OwnKey)
	}
}

func (a *app) describeBundle(report lethe.Report) {
	b := report.Bundle
	a.out.linef("OK: the bundle holds %s of log %s, unchanged and in a signed checkpoint of %s. It was made at %s.",
		display.Count(report.Events, "event"), b.Log, display.Count(b.Size, "event"), display.Time(b.CreatedAt))
	a.describeOwnKey(report, "bundle")
	held := display.Number(b.FirstHeld) + " to " + display.Number(b.LastHeld)
	switch {
	case b.Selection == lethe.SelectionFilter:
		a.out.linef("It is filtered (by %s), so it cannot prove that it is complete: matching events may be left out.", strings.Join(b.Fields, ", "))
	case report.Events == 0 && b.Selection == lethe.SelectionRange:
		a.out.line("It is complete: the log had no event left to hold.")
	case b.Selection == lethe.SelectionRange:
		a.out.linef("It is complete: it holds every event from %s.", held)
	case b.Complete:
		a.out.linef("It is complete from event %s: none between them is left out.", held)
		a.out.linef("It cannot prove that no event before or after those lies in its period (%s).", periodOf(b.BundleScope))
	default:
		a.out.linef("It cannot prove that it is complete: that the events left out lie outside its period (%s) is only the log's word. A bundle of --first and --last can.", periodOf(b.BundleScope))
	}
	if b.Extends != nil {
		a.out.linef("The log extends the checkpoint given, of %s.", display.Count(*b.Extends, "event"))
	}
	if b.Disclosed {
		a.out.line("It discloses personal values, and each key fits its record. That the others were erased is the log's word.")
	} else {
		a.out.line("It discloses no sealed value.")
	}
}

func periodOf(scope lethe.BundleScope) string {
	var bounds []string
	if !scope.Since.IsZero() {
		bounds = append(bounds, "since "+display.Time(scope.Since))
	}
	if !scope.Until.IsZero() {
		bounds = append(bounds, "until "+display.Time(scope.Until))
	}
	return strings.Join(bounds, ", ")
}

var provedCauses = map[string]string{
	"erasure": "erased %s",
	"request": "recorded a request to erase %s, and has NOT erased them yet",
	"loss":    "gave up the lost keys of %s",
	"expiry":  "destroyed the expired keys of %s",
}

func (a *app) describeProvedReceipt(report lethe.Report) {
	r := report.Receipt
	a.out.linef("OK: the receipt proves that in event %d, log %s "+provedCauses[r.Cause]+".", r.Seq, r.Log, display.Count(len(r.Subjects), "subject"))
	a.describeOwnKey(report, "receipt")
	a.out.line("")
	a.out.linef("State        %s", r.State)
	if r.Waiting != "" {
		a.out.linef("Waiting for  %s", r.Waiting)
	}
	a.out.linef("Subjects     %s", strings.Join(r.Subjects, " "))
	if !r.ErasedAt.IsZero() {
		a.out.linef("Time         %s", display.Time(r.ErasedAt))
	}
	if r.RecordExpired {
		a.out.line("Record       expired: only its hash is proved, and the rest is the log's signed word")
	}
	a.describeOutOfReach(r.OutOfReach)
}

func (a *app) describeOutOfReach(all []string) {
	a.out.line("")
	a.out.line("An erasure cannot reach:")
	for _, copies := range all {
		a.out.linef("  - %s", copies)
	}
}
