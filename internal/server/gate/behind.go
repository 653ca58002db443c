package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/engine"
)

// EvenIfBehind is [ByAccount] for the request that ends a refusal of service. While the
// store's own log is behind the archive, it admits a key for all logs that the restored
// database knows and that the archive has not seen revoked.
func EvenIfBehind(store *lethe.Store, accounts *account.Accounts) Authenticator {
	return func(ctx context.Context, key string) (Caller, error) {
		restored, err := accounts.Authenticate(ctx, key)
		if !errors.Is(err, lethe.ErrBehindArchive) {
			return callerOf(restored), err
		}
		if revoked, err := engine.Of(store).IsRevokedInArchive(ctx, restored.ID); revoked || err != nil {
			return Caller{}, cmp.Or(err, account.ErrBadKey)
		}
		return callerOf(restored), nil
	}
}
