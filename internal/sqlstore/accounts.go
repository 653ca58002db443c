package sqlstore

import "context"

// UnrevokedAccounts returns the ids of a log's accounts whose rows do not say that they are revoked.
func (q Queries) UnrevokedAccounts(ctx context.Context, log string) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT id FROM lethe_accounts WHERE log = $1 AND revoked_at = 0 ORDER BY id`, log)
}
