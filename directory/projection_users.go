package directory

import (
	"cmp"
	"strings"

	"github.com/lethe/lethe"
)

// whereLive finds a user unless they are deleted. No event brings one back.
const whereLive = ` WHERE log = $1 AND id = $2 AND state <> 'deleted'`

func applyUserCreated(t lethe.Tables, e lethe.Typed[profileData]) error {
	if e.Subject == "" {
		return nil
	}
	p := e.Value
	return t.Exec(`INSERT INTO lethe_directory_users VALUES ($1, $2, 'active', $3, $4, $5, $6, $7, 0, '', '', 0, '', 0, $8, $8, 0, 0, 0, $9, $10) ON CONFLICT DO NOTHING`,
		e.Log, e.Subject, p.Name, p.Email, Fold(p.Email), p.Login, Fold(p.Login), e.RecordedAt.UnixMicro(), p.EmailVoucher, p.LoginVoucher)
}

func applyUserChanged(t lethe.Tables, e lethe.Typed[profileData]) error {
	p := e.Value
	return t.Exec(`UPDATE lethe_directory_users SET name = $3, email = $4, email_key = $5, login = $6, login_key = $7, updated_at = $8,
		email_voucher = $9, login_voucher = $10`+whereLive,
		e.Log, e.Subject, p.Name, p.Email, Fold(p.Email), p.Login, Fold(p.Login), e.RecordedAt.UnixMicro(), p.EmailVoucher, p.LoginVoucher)
}

func applyUserDisabled(t lethe.Tables, e lethe.Typed[disabledData]) error {
	return markDisabled(t, e.StoredEvent, e.Subject, e.Value.Provider)
}

func markDisabled(t lethe.Tables, e lethe.StoredEvent, user, provider string) error {
	return t.Exec(`UPDATE lethe_directory_users SET disabled_at = CASE state WHEN 'disabled' THEN disabled_at ELSE $5 END,
		state = 'disabled', disabled_by = $3, disabled_seq = $4, account_due = 0, updated_at = $5`+whereLive,
		e.Log, user, provider, e.Seq, e.RecordedAt.UnixMicro())
}

func applyUserEnabled(t lethe.Tables, e lethe.Typed[userData]) error {
	return t.Exec(`UPDATE lethe_directory_users SET state = 'active', disabled_by = '', disabled_at = 0, account_due = provisioning, updated_at = $3`+whereLive,
		e.Log, e.Subject, e.RecordedAt.UnixMicro())
}

func applyProvisioningSet(t lethe.Tables, e lethe.Typed[provisioningData]) error {
	on := 0
	if e.Value.On {
		on = 1
	}
	return t.Exec(`UPDATE lethe_directory_users SET provisioning = $3, account_due = CASE state WHEN 'active' THEN $3 ELSE 0 END,
		account_name = $4, ssh_keys = $5, updated_at = $6`+whereLive,
		e.Log, e.Subject, on, e.Value.AccountName, keysColumn(e.Value.SSHKeys, e.IsRedacted("ssh_keys")), e.RecordedAt.UnixMicro())
}

func keysColumn(keys []string, redacted bool) string {
	if redacted {
		return lethe.Redacted
	}
	return strings.Join(keys, "\n")
}

func keysOf(column string) []string {
	if column == "" {
		return nil
	}
	return strings.Split(column, "\n")
}

func applyAccountPresent(t lethe.Tables, e lethe.Typed[accountData]) error {
	return cmp.Or(
		t.Exec(`INSERT INTO lethe_directory_accounts SELECT log, id, $3, $4 FROM lethe_directory_users`+whereLive+`
			ON CONFLICT (log, user_id) DO UPDATE SET name = $3, ssh_keys = $4`, e.Log, e.Subject, e.Value.Name, keysColumn(e.Value.SSHKeys, e.IsRedacted("ssh_keys"))),
		t.Exec(`UPDATE lethe_directory_users SET account_due = 0`+whereLive, e.Log, e.Subject),
		advanceFeed(t, e.StoredEvent, e.Subject))
}

// advanceFeed puts a user at the end of the feed, if they have an account.
func advanceFeed(t lethe.Tables, e lethe.StoredEvent, user string) error {
	return t.Exec(`INSERT INTO lethe_directory_feed SELECT log, user_id, CAST($3 AS BIGINT) FROM lethe_directory_accounts WHERE log = $1 AND user_id = $2
		ON CONFLICT (log, user_id) DO UPDATE SET seq = excluded.seq`, e.Log, user, e.Seq)
}

func applyAccountAbsent(t lethe.Tables, e lethe.Typed[userData]) error {
	return dropAccount(t, e.StoredEvent, e.Value.User)
}

func dropAccount(t lethe.Tables, e lethe.StoredEvent, user string) error {
	return cmp.Or(advanceFeed(t, e, user), t.Exec(`DELETE FROM lethe_directory_accounts WHERE log = $1 AND user_id = $2`, e.Log, user))
}

func applyLinkSet(t lethe.Tables, e lethe.Typed[linkData]) error {
	l := e.Value
	return t.Exec(`INSERT INTO lethe_directory_links
		SELECT log, $3, $4, id, $5, $6, $7, $8, $9, $10, CAST($11 AS BIGINT), CAST($12 AS BIGINT), CAST($12 AS BIGINT), $13 FROM lethe_directory_users`+whereLive+`
		ON CONFLICT (log, provider, kind, user_id) DO UPDATE SET outside_id = $5, name = $6, email = $7, login = $8, login_key = $9, attributes = $10, updated_at = excluded.updated_at, voucher = $13`,
		e.Log, e.Subject, l.Provider, string(l.Kind), l.OutsideID, l.Name, l.Email, l.Login, Fold(l.Login), l.Attributes, e.Seq, e.RecordedAt.UnixMicro(), l.Voucher)
}

func applyLinkRemoved(t lethe.Tables, e lethe.Typed[userAtProvider]) error {
	return dropLinks(t, e.StoredEvent, e.Subject, e.Value.Provider)
}

func dropLinks(t lethe.Tables, e lethe.StoredEvent, user, provider string) error {
	return cmp.Or(
		t.Exec(`DELETE FROM lethe_directory_members WHERE log = $1 AND user_id = $2
			AND EXISTS (SELECT 1 FROM lethe_directory_groups g WHERE g.log = $1 AND g.id = group_id AND g.provider = $3)`, e.Log, user, provider),
		t.Exec(`DELETE FROM lethe_directory_links WHERE log = $1 AND user_id = $2 AND provider = $3 AND kind IN ('scim', 'oidc')`, e.Log, user, provider))
}

func applyUserDeleted(t lethe.Tables, e lethe.Typed[userData]) error {
	return markDeleted(t, e.StoredEvent, e.Value.User)
}

// markDeleted leaves the personal columns to the erasure, which a hold may delay.
func markDeleted(t lethe.Tables, e lethe.StoredEvent, user string) error {
	return cmp.Or(
		dropAccount(t, e, user),
		t.Exec(`UPDATE lethe_directory_users SET state = 'deleted', deleted_at = $3, updated_at = $3`+whereLive, e.Log, user, e.RecordedAt.UnixMicro()),
		t.Exec(`UPDATE lethe_directory_users SET provisioning = 0, account_due = 0 WHERE log = $1 AND id = $2`, e.Log, user),
		t.Exec(`DELETE FROM lethe_directory_links WHERE log = $1 AND user_id = $2`, e.Log, user),
		t.Exec(`DELETE FROM lethe_directory_members WHERE log = $1 AND user_id = $2`, e.Log, user))
}

func applyErasureRequested(t lethe.Tables, e lethe.StoredEvent) (err error) {
	for _, target := range e.Targets {
		err = cmp.Or(err, markDeleted(t, e, target.Subject))
	}
	return err
}

func applyErased(t lethe.Tables, e lethe.StoredEvent) error {
	err := applyErasureRequested(t, e)
	for _, target := range e.Targets {
		err = cmp.Or(err, t.Exec(`UPDATE lethe_directory_users SET erased_at = $3 WHERE log = $1 AND id = $2 AND erased_at = 0`, e.Log, target.Subject, e.RecordedAt.UnixMicro()))
	}
	return err
}
