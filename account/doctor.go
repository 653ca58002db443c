package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lethe/lethe"
)

// With adds a health check to a store's options: [lethe.Log.Doctor] then finds each account
// whose row was changed, added or deleted outside Lethe. A repair deletes those accounts.
func With(options lethe.Options) lethe.Options {
	options.Checks = append(slices.Clip(options.Checks), checkRows)
	return options
}

func checkRows(ctx context.Context, log *lethe.Log, options lethe.DoctorOptions, health *lethe.Health) error {
	found, err := surveyRows(ctx, log)
	if errors.Is(err, lethe.ErrDamaged) {
		health.Add(lethe.Finding{Severity: lethe.SeverityCritical, Code: "damaged", Message: err.Error(), Fix: "lethe --log " + log.Name() + " verify"})
		return nil
	} else if err != nil {
		return err
	}
	if all := slices.Concat(found.changed, found.missing, found.lost); options.Repair && len(all) > 0 {
		if err := deleteUnsound(ctx, log, all); err != nil {
			return err
		}
		health.Repaired = append(health.Repaired, "deleted the accounts whose rows were changed or missing: "+listOf(all))
		return nil
	}
	for _, kind := range []struct {
		ids        []string
		severity   lethe.Severity
		code, what string
	}{
		{found.changed, lethe.SeverityCritical, "account_changed", "accounts whose rows were changed or added outside Lethe"},
		{found.missing, lethe.SeverityCritical, "account_missing", "accounts whose rows were deleted outside Lethe"},
		{found.lost, lethe.SeverityWarning, "account_lost", "accounts from before a recovery that have no row, as when the backup was older"},
	} {
		if len(kind.ids) > 0 {
			health.Add(lethe.Finding{
				Severity: kind.severity, Code: kind.code, Message: kind.what + ": " + listOf(kind.ids),
				Fix: "restore their rows of lethe_accounts from a backup; or delete them, and then create new ones: lethe --log " + log.Name() + " doctor --repair",
			})
		}
	}
	return nil
}

// listOf counts ids, and names the first few. A changed one may hold any text, so it is left out.
func listOf(ids []string) string {
	shown := slices.DeleteFunc(slices.Clone(ids[:min(len(ids), 10)]), func(id string) bool { return !isID(id) })
	return strings.TrimSuffix(fmt.Sprintf("%d (%s)", len(ids), strings.Join(shown, ", ")), " ()")
}

func isID(id string) bool {
	checked, err := checkID(id)
	return err == nil && checked == id
}

func deleteUnsound(ctx context.Context, log *lethe.Log, ids []string) error {
	return log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		for _, id := range ids {
			// A row that is missing here may have been moved to another log, whose doctor finds it.
			_, err := tx.ExecContext(ctx, `DELETE FROM lethe_accounts WHERE id = $2 AND `+ofLogOrNone, log.Name(), id)
			if err == nil && isID(id) {
				err = tx.RecordActivity(ctx, lethe.Activity{Name: "account.deleted", Targets: []lethe.Party{Account{ID: id}.Party()}, Data: json.RawMessage(`{}`)})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
