package account

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/appdb"
)

// Create makes an account in a log, and returns its key, which cannot be read again. Past
// the store's budget it fails with an *admission.RefusedError. Inside [lethe.Log.Once], the
// answer is the Account.
func (a *Accounts) Create(ctx context.Context, log *lethe.Log, spec Spec) (account Account, key string, err error) {
	if key, err = NewKey(ulid.MustNew(ulid.Timestamp(a.store.Now()), rand.Reader).String(), rand.Reader); err != nil {
		return Account{}, "", err
	}
	err = log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
		if account, err = a.CreateIn(ctx, tx, spec, key); err != nil {
			return err
		}
		return setAnswer(ctx, tx, account)
	})
	if err != nil {
		return Account{}, "", err
	}
	return account, key, nil
}

// CreateIn is [Accounts.Create] as part of a transaction, with a key from [NewKey]. After
// an error the transaction must not commit.
func (a *Accounts) CreateIn(ctx context.Context, tx *lethe.Tx, spec Spec, key string) (Account, error) {
	id, ok := idOfKey(key)
	account := Account{
		ID: id, Name: spec.Name, Role: spec.Role, Log: tx.Log(), AllLogs: spec.AllLogs,
		CreatedAt: moment(micros(a.store.Now())), ExpiresAt: moment(micros(spec.ExpiresAt)),
	}
	switch err := spec.Check(); {
	case err != nil:
		return Account{}, err
	case !ok:
		return Account{}, invalid("the key is not one from NewKey")
	case spec.AllLogs != (account.Log == lethe.OwnLogName):
		return Account{}, invalid(`accounts for all logs, and no others, belong to the log "` + lethe.OwnLogName + `"`)
	case !spec.ExpiresAt.IsZero() && !spec.ExpiresAt.After(account.CreatedAt):
		return Account{}, invalid("an account's expiry must be in the future")
	case spec.ExpiresAt.After(account.CreatedAt.AddDate(maxYears, 0, 0)):
		return Account{}, invalid("an account's expiry must be within 200 years; leave it out for none")
	}
	made := row{Account: account, verifier: a.verifier(account, key)}
	_, err := tx.ExecContext(ctx, `INSERT INTO lethe_accounts (id, log, name, role, verifier, created_at, expires_at, revoked_at, mac, access_mac)
		VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8, $9)`,
		account.ID, account.Log, account.Name, string(account.Role), made.verifier, micros(account.CreatedAt), micros(account.ExpiresAt),
		made.mac(a.store), made.accessMAC(a.store))
	if err == nil {
		err = record(ctx, tx, "account.created", account)
	}
	if err == nil {
		err = a.budget.Take(ctx, tx)
	}
	return account, err
}

// Revoke ends an account's access, and keeps it in the list. Doing so again changes nothing.
func (a *Accounts) Revoke(ctx context.Context, log *lethe.Log, id string) (account Account, err error) {
	err = log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
		if account, err = a.RevokeIn(ctx, tx, id); err != nil {
			return err
		}
		return setAnswer(ctx, tx, account)
	})
	return account, err
}

// RevokeIn is [Accounts.Revoke] as part of a transaction.
func (a *Accounts) RevokeIn(ctx context.Context, tx *lethe.Tx, id string) (Account, error) {
	account, err := find(ctx, tx, id)
	if err != nil || !account.RevokedAt.IsZero() {
		return account, err
	}
	// Without its verifier, clearing the time does not bring the key back.
	account.RevokedAt = moment(micros(a.store.Now()))
	revoked := row{Account: account, verifier: []byte{0}}
	_, err = tx.ExecContext(ctx, `UPDATE lethe_accounts SET revoked_at = $1, verifier = $2, access_mac = $3 WHERE id = $4`,
		micros(account.RevokedAt), revoked.verifier, revoked.accessMAC(a.store), account.ID)
	if err != nil {
		return Account{}, err
	}
	return account, record(ctx, tx, "account.revoked", account)
}

// Delete ends an account's access and removes it. Its events stay.
func (a *Accounts) Delete(ctx context.Context, log *lethe.Log, id string) (account Account, err error) {
	err = log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
		if account, err = find(ctx, tx, id); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM lethe_accounts WHERE id = $1`, account.ID); err != nil {
			return err
		}
		if err := record(ctx, tx, "account.deleted", account); err != nil {
			return err
		}
		return setAnswer(ctx, tx, account)
	})
	return account, err
}

// List returns the accounts of the log of a name, or with "" of every log. They are oldest
// first, and include those that are revoked or expired.
func (a *Accounts) List(ctx context.Context, log string) ([]Account, error) {
	condition := `log = $1`
	if log == "" {
		condition = `log <> $1`
	}
	return appdb.Collect(ctx, a.store.DB(), selectAccounts+condition+` ORDER BY created_at, id`, []any{log}, func(rows *sql.Rows) (Account, error) {
		row, err := scanRow(rows.Scan)
		if err != nil {
			return Account{}, err
		}
		return row.Account, nil
	})
}

// Exist reports whether the store has any account whose key is good.
func (a *Accounts) Exist(ctx context.Context) (bool, error) {
	row, err := scanRow(a.store.DB().QueryRowContext(ctx, selectAccounts+`revoked_at = 0 AND (expires_at = 0 OR expires_at > $1) LIMIT 1`, micros(a.store.Now())).Scan)
	return row != nil, err
}

func find(ctx context.Context, tx *lethe.Tx, id string) (Account, error) {
	id, err := checkID(id)
	if err != nil {
		return Account{}, err
	}
	row, err := scanRow(tx.QueryRowContext(ctx, selectAccounts+`id = $1 AND log = $2`, id, tx.Log()).Scan)
	if err != nil {
		return Account{}, err
	} else if row == nil {
		return Account{}, ErrNoAccount
	}
	return row.Account, nil
}

type eventData struct {
	Role      Role      `json:"role"`
	AllLogs   bool      `json:"all_logs,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func record(ctx context.Context, tx *lethe.Tx, name string, account Account) error {
	data, err := json.Marshal(eventData{account.Role, account.AllLogs, account.ExpiresAt})
	if err != nil {
		return err
	}
	return tx.RecordActivity(ctx, lethe.Activity{Name: name, Targets: []lethe.Party{account.Party()}, Data: data})
}

func setAnswer(ctx context.Context, tx *lethe.Tx, account Account) error {
	answer, err := json.Marshal(account)
	if err != nil {
		return err
	}
	return tx.SetAnswer(ctx, answer)
}
