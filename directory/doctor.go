package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
)

var selectLeftOver = `SELECT id FROM lethe_directory_users u WHERE log = $1 AND state = 'deleted'
	AND (provisioning = 1 OR EXISTS (SELECT 1 FROM lethe_directory_accounts a WHERE a.log = u.log AND a.user_id = u.id))` + inOrder("u")

// checkAccounts is the directory's part of a health check.
func checkAccounts(ctx context.Context, log *lethe.Log, options lethe.DoctorOptions, health *lethe.Health) error {
	if installed, err := isInstalled(ctx, log.Store()); !installed {
		return err
	}
	d := Of(log)
	r, err := d.read(ctx)
	if err != nil {
		return err
	}
	var failure error
	if options.Repair {
		failure = d.repair(ctx, r, health)
	}
	for _, check := range []struct {
		severity          lethe.Severity
		code, what, query string
	}{
		{lethe.SeverityCritical, "deleted_user_provisioned", "deleted users who still have provisioning on or a present account", selectLeftOver},
		{lethe.SeverityWarning, "account_due", "users whose account lacks their latest change", selectDue},
	} {
		ids, err := r.collect(ctx, column[string], check.query)
		if err != nil {
			return err
		} else if len(ids) > 0 {
			health.Add(lethe.Finding{
				Severity: check.severity, Code: check.code, Message: fmt.Sprintf("%s: %d", check.what, len(ids)),
				Fix: "lethe --log " + log.Name() + " doctor --repair", Subjects: ids[:min(len(ids), 100)],
			})
		}
	}
	if suspended, err := r.isPolicySuspended(ctx); err != nil {
		return err
	} else if suspended {
		health.Add(lethe.Finding{
			Severity: lethe.SeverityWarning, Code: "policy_suspended", Message: "since a recovery, disabled users are not deleted, because some may have been enabled in the events that were lost",
			Fix: "look at the disabled users, and then: lethe --log " + log.Name() + " directory set --erase-disabled-after PERIOD",
		})
	}
	suspended, err := r.collect(ctx, column[string], `SELECT name FROM lethe_directory_providers WHERE log = $1 AND suspended = 1 ORDER BY name`)
	for _, name := range suspended {
		health.Add(lethe.Finding{
			Severity: lethe.SeverityWarning, Code: "provider_suspended", Message: "a restore has lost a change to provider " + name + ", so nobody can sign in through it",
			Fix: "lethe --log " + log.Name() + " provider set " + name + ", with its settings and its client secret",
		})
	}
	return cmp.Or(failure, err, d.checkClientSecrets(ctx, r, health))
}

// checkClientSecrets finds the providers whose secret is missing or does not unwrap.
func (d *Directory) checkClientSecrets(ctx context.Context, r reader, health *lethe.Health) error {
	const inService = ` FROM lethe_directory_providers WHERE log = $1 AND suspended = 0`
	secrets, err := r.collect(ctx, column[string], `SELECT secret`+inService+` ORDER BY name`)
	for i := 0; err == nil && i < len(secrets); i++ {
		if _, err = d.log.ReadSecret(ctx, secrets[i]); !errors.Is(err, lethe.ErrKeyLost) && !errors.Is(err, lethe.ErrDamaged) {
			continue
		}
		// The row is read again, because a change since the first time destroys the secret.
		var names []string
		names, err = r.collect(ctx, column[string], `SELECT name`+inService+` AND secret = $2`, secrets[i])
		for _, name := range names {
			health.Add(lethe.Finding{
				Severity: lethe.SeverityCritical, Code: "provider_secret_lost", Message: "the client secret of provider " + name + " is missing or damaged, so nobody can sign in through it",
				Fix: "lethe --log " + d.log.Name() + " provider set " + name + ", with its settings and its client secret",
			})
		}
	}
	return err
}

func (d *Directory) repair(ctx context.Context, r reader, health *lethe.Health) error {
	ids, err := r.collect(ctx, column[string], selectLeftOver)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := d.change(ctx, func(ctx context.Context, w writer) error { return w.markDeleted(ctx, id) }); err != nil {
			return err
		}
		health.Repaired = append(health.Repaired, "ended the provisioning of deleted user "+id)
	}
	generated, err := d.generateDue(ctx, r)
	if generated > 0 {
		health.Repaired = append(health.Repaired, fmt.Sprintf("generated the accounts that were due: %d", generated))
	}
	return err
}
