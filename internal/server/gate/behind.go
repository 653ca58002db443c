package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// EvenIfBehind is [ByAccount] for the request that ends a refusal of service. While the
// store's own log is behind the archive, it admits a key for all logs that the restored
// database knows and that the archive has not seen revoked.
func EvenIfBehind(store *lethe.Store, accounts *account.Accounts) Authenticator {
	return func(ctx context.Context, key string) (Caller, error) {
		caller, err := ByAccount(accounts)(ctx, key)
		// Accounts ask that log last, once the key has matched its row and is active.
		if !errors.Is(err, lethe.ErrBehindArchive) {
			return caller, err
		}
		restored, err := accounts.List(ctx, lethe.StoreLog)
		at := slices.IndexFunc(restored, func(a account.Account) bool { return strings.Contains(key, "_"+a.ID+"_") })
		if at < 0 {
			return Caller{}, cmp.Or(err, account.ErrBadKey)
		}
		if revoked, err := store.IsRevokedInArchive(ctx, restored[at].ID); revoked || err != nil {
			return Caller{}, cmp.Or(err, account.ErrBadKey)
		}
		return callerOf(restored[at]), nil
	}
}
