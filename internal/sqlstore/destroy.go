package sqlstore

import (
	"context"
	"strings"
)

// DestroyValueKeys writes zeros over the keys that open any of the log's values, and
// deletes whatever leads to a person or lets someone in.
func (tx *Tx) DestroyValueKeys(ctx context.Context, log LogNumber, name string) error {
	err := tx.exec(ctx, `UPDATE lethe_keys SET wrapped = `+tx.dialect.zeros("wrapped")+` WHERE log = $1 AND purpose IN ('subject', 'secret')`, int64(log))
	if err == nil {
		err = tx.deleteFrom(ctx, -log, "lethe_aliases")
	}
	for _, table := range []string{"lethe_accounts", "lethe_sign_ins"} {
		if err == nil {
			err = tx.exec(ctx, `DELETE FROM `+table+` WHERE log = $1`, name)
		}
	}
	if err != nil {
		return err
	}
	return tx.deleteFrom(ctx, log, "lethe_aliases", "lethe_inbox", "lethe_late", "lethe_waiting", "lethe_doubts", "lethe_answers")
}

// RetireLog destroys the rest of a log's keys, deletes its other rows and frees its name.
// Its row stays, so that no other log gets the number that its prune events have.
func (tx *Tx) RetireLog(ctx context.Context, log LogNumber) error {
	if err := tx.exec(ctx, `UPDATE lethe_keys SET wrapped = `+tx.dialect.zeros("wrapped")+` WHERE log = $1`, int64(log)); err != nil {
		return err
	}
	err := tx.deleteFrom(ctx, log, "lethe_nodes", "lethe_blocks", "lethe_streams", "lethe_cursors", "lethe_subscriptions",
		"lethe_ledger", "lethe_erasures", "lethe_holds", "lethe_unsent", "lethe_epochs", "lethe_upkeep", "lethe_inbox", "lethe_heads")
	if err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE lethe_logs SET name = '~' || id WHERE number = $1`, int64(log))
}

// IsRetired reports the name that a destroyed log's row has.
func IsRetired(name string) bool { return strings.HasPrefix(name, "~") }

const retiredLogs = `SELECT number FROM lethe_logs WHERE name = '~' || id ORDER BY number`

// RetiredLogs returns the numbers of the logs that were destroyed, in order.
func (q Queries) RetiredLogs(ctx context.Context) ([]int64, error) {
	return q.collect(ctx, column[int64], retiredLogs)
}

// DeleteStrays empties the inboxes of destroyed logs.
func (tx *Tx) DeleteStrays(ctx context.Context) error {
	return tx.exec(ctx, `DELETE FROM lethe_inbox WHERE log IN (`+retiredLogs+`)`)
}

func (tx *Tx) deleteFrom(ctx context.Context, log LogNumber, tables ...string) error {
	for _, table := range tables {
		if err := tx.exec(ctx, `DELETE FROM `+table+` WHERE log = $1`, int64(log)); err != nil {
			return err
		}
	}
	return nil
}

// MayDestroy reports whether the database's role may do all that destroying a log, or
// changing the master key, takes.
func (db *DB) MayDestroy(ctx context.Context) (bool, error) {
	if !db.IsPostgres() {
		return true, nil
	}
	allowed, err := db.number(ctx, `SELECT has_table_privilege('lethe_heads', 'DELETE')::integer`)
	return allowed == 1, err
}

// RevokeAccount ends an account's access, and reports whether it still had any. It is for a
// recovery, which must not depend on the program having the package account.
func (tx *Tx) RevokeAccount(ctx context.Context, id string, now int64) (bool, error) {
	revoked, err := tx.number(ctx, `UPDATE lethe_accounts SET revoked_at = $2, verifier = $3 WHERE id = $1 AND revoked_at = 0 RETURNING 1`, id, now, []byte{0})
	return revoked == 1, err
}
