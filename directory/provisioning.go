package directory

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/lethe/lethe"
)

// Provisioning is the account that a user should have on other systems while they are active.
type Provisioning struct {
	On bool `json:"on"`
	// AccountName is a Unix user's name. It is unique among the users who have provisioning on.
	AccountName string `json:"account_name"`
	// SSHKeys are public keys, as lines of authorized_keys. Options are refused, and comments dropped.
	SSHKeys []string `json:"ssh_keys,omitempty"`
}

const (
	maxSSHKeys     = 64
	maxSSHKeyBytes = 8 << 10
	syncTimeout    = time.Minute
)

var accountNameForm = regexp.MustCompile(`^[a-z_][a-z0-9._-]{0,31}$`)

func (p Provisioning) checked() (Provisioning, error) {
	if (p.On || p.AccountName != "") && !accountNameForm.MatchString(p.AccountName) {
		return p, invalid("provisioning needs an account name of up to 32 lower-case letters, digits, dots, dashes and underscores, which starts with a letter or an underscore")
	}
	if len(p.SSHKeys) > maxSSHKeys {
		return p, invalid(fmt.Sprintf("a user has at most %d SSH keys", maxSSHKeys))
	}
	given := p.SSHKeys
	p.SSHKeys = nil
	for i, line := range given {
		line = strings.TrimSpace(line)
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil || len(options) > 0 || len(line) > maxSSHKeyBytes || strings.ContainsAny(line, "\r\n") {
			return p, invalid(fmt.Sprintf("SSH key %d is not one public key of up to 8 KiB, without options, such as the line in id_ed25519.pub", i+1))
		}
		if line = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))); !slices.Contains(p.SSHKeys, line) {
			p.SSHKeys = append(p.SSHKeys, line)
		}
	}
	return p, nil
}

func (p Provisioning) equal(other Provisioning) bool {
	return p.On == other.On && p.AccountName == other.AccountName && slices.Equal(p.SSHKeys, other.SSHKeys)
}

// covers reports whether p takes nothing away from an earlier one.
func (p Provisioning) covers(was Provisioning) bool {
	return (!was.On || p.On && p.AccountName == was.AccountName) &&
		!slices.ContainsFunc(was.SSHKeys, func(key string) bool { return !slices.Contains(p.SSHKeys, key) })
}

func (w writer) setProvisioning(ctx context.Context, user User, p Provisioning) error {
	p, err := p.checked()
	if err != nil || p.equal(user.Provisioning) {
		return err
	}
	if p.On {
		var holder string
		holder, err = w.first(ctx, nil, column[string],
			`SELECT id FROM lethe_directory_users WHERE log = $1 AND provisioning = 1 AND account_name = $2 AND id <> $3`, p.AccountName, user.ID)
		if holder != "" {
			err = fmt.Errorf("the account name is %w by user %s", ErrTaken, holder)
		}
	} else {
		err = w.setAbsent(ctx, user.ID)
	}
	if err != nil {
		return err
	}
	event := provisioningSet.New(provisioningData{user.ID, p.On, p.AccountName, p.SSHKeys})
	if p.covers(user.Provisioning) {
		return w.append(ctx, event)
	}
	return w.withdraw(ctx, withdrawal{Of: ofProvisioning, Users: []string{user.ID}}, event)
}

// account is absent for a user who has never had one.
func (r reader) account(ctx context.Context, user string) (Account, error) {
	return r.first(ctx, nil, scanAccount, `SELECT user_id, name, ssh_keys FROM lethe_directory_accounts WHERE log = $1 AND user_id = $2`, user)
}

// setAbsent is part of the transaction that ends access, because a listener can be missed.
func (w writer) setAbsent(ctx context.Context, user string) error {
	if account, err := w.account(ctx, user); err != nil || account.User == "" {
		return err
	}
	return w.append(ctx, accountAbsent.New(userData{user}))
}

// syncAccount is the listener that generates accounts. What it misses stays due, for
// [Upkeep] and a repair.
func syncAccount(ctx context.Context, event lethe.StoredEvent) {
	store := lethe.StoreOf(ctx)
	if store == nil {
		panic("directory: generating accounts is a listener's work; in a projection, a rebuild would provision deleted users again")
	}
	if event.DataVersion == 0 {
		return
	}
	// The change is committed, whether or not its caller still waits.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), syncTimeout)
	defer cancel()
	if log, err := store.Log(ctx, event.Log); err == nil {
		_ = Of(log).generateAccount(ctx, event.Targets[0].Subject)
	}
}

// generateAccount is the one function that makes an account present.
func (d *Directory) generateAccount(ctx context.Context, id string) error {
	return d.change(ctx, func(ctx context.Context, w writer) error {
		user, err := w.user(ctx, id)
		switch {
		case err != nil:
			return err
		case user.State == Deleted || !user.DeletedAt.IsZero():
			// Whatever chose this user may have done so before the deletion.
			return ErrDeleted
		case user.State != Active || !user.Provisioning.On:
			return nil
		}
		due, err := w.first(ctx, nil, column[bool], `SELECT account_due FROM lethe_directory_users WHERE log = $1 AND id = $2`, id)
		if err != nil || !due {
			return err
		}
		return w.append(ctx, accountPresent.New(accountData{id, user.Provisioning.AccountName, user.Provisioning.SSHKeys}))
	})
}

const selectDue = `SELECT id FROM lethe_directory_users WHERE log = $1 AND account_due = 1`

// generateDue does what the listener has missed.
func (d *Directory) generateDue(ctx context.Context, r reader) (generated int, failures error) {
	ids, failures := r.collect(ctx, column[string], selectDue)
	for _, id := range ids {
		if err := d.generateAccount(ctx, id); err == nil {
			generated++
		} else if !errors.Is(err, ErrDeleted) {
			failures = errors.Join(failures, err)
		}
	}
	return generated, failures
}
