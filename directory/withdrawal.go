package directory

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// withdrawal goes with every change that takes access away. It is copied to the archive at
// once and for ever, so it holds nothing personal. A recovery that has lost it appends it
// again, and only that repeat changes the tables.
type withdrawal struct {
	ID       string       `json:"id"`
	Of       withdrawn    `json:"of"`
	Users    []string     `json:"users,omitempty"`
	Group    string       `json:"group,omitempty"`
	Provider string       `json:"provider,omitempty"`
	Role     account.Role `json:"role,omitempty"`
	Voucher  voucher      `json:"voucher,omitempty"`
	// Secret is the id of one that was destroyed.
	Secret string `json:"secret,omitempty"`
}

// withdrawn is what a withdrawal takes away.
type withdrawn string

const (
	ofActiveState  withdrawn = "active"
	ofProvisioning withdrawn = "provisioning"
	ofEmail        withdrawn = "email"
	ofLogin        withdrawn = "login"
	ofLink         withdrawn = "link"
	ofMembership   withdrawn = "membership"
	ofRole         withdrawn = "role"
	ofGroup        withdrawn = "group"
	ofSettings     withdrawn = "settings"
	ofProvider     withdrawn = "provider"
)

// maxWithdrawnUsers keeps a withdrawal far below the size of the largest event.
const maxWithdrawnUsers = 10_000

// withdraw appends the events of a change, and its withdrawal.
func (w writer) withdraw(ctx context.Context, what withdrawal, events ...lethe.Event) error {
	if err := w.append(ctx, events...); err != nil {
		return err
	}
	what.ID = rand.Text()
	data, err := json.Marshal(what)
	if err != nil {
		return err
	}
	// The events name the caller, who may be a person.
	return w.tx.RecordActivity(lethe.WithCaller(ctx, lethe.Party{Type: "system", ID: source}), lethe.Activity{Name: "access.withdrawn", Data: data})
}

// withdrawFrom is withdraw for any number of users, or none.
func (w writer) withdrawFrom(ctx context.Context, users []string, what withdrawal) error {
	for what.Users = range slices.Chunk(users, maxWithdrawnUsers) {
		if err := w.withdraw(ctx, what); err != nil {
			return err
		}
	}
	return nil
}

func applyWithdrawnAgain(t lethe.Tables, e lethe.StoredEvent) (err error) {
	var w withdrawal
	if err := json.Unmarshal(e.Data, &w); err != nil {
		return err
	}
	switch w.Of {
	case ofRole:
		return t.Exec(`UPDATE lethe_directory_groups SET role = $3, voucher = $4, updated_at = $5 WHERE log = $1 AND id = $2`,
			e.Log, w.Group, string(w.Role), string(w.Voucher), e.RecordedAt.UnixMicro())
	case ofGroup:
		return dropGroup(t, e, w.Group)
	case ofSettings:
		// The new settings are lost, and so is a new secret.
		return t.Exec(`UPDATE lethe_directory_providers SET suspended = 1 WHERE log = $1 AND name = $2`, e.Log, w.Provider)
	case ofProvider:
		return dropProvider(t, e, w.Provider)
	default:
		for _, user := range w.Users {
			err = cmp.Or(err, w.applyTo(t, e, user))
		}
		return err
	}
}

func (w withdrawal) applyTo(t lethe.Tables, e lethe.StoredEvent, user string) error {
	switch w.Of {
	case ofActiveState:
		return cmp.Or(dropAccount(t, e, user), markDisabled(t, e, user, w.Provider))
	case ofProvisioning:
		// Which keys were removed is personal, and so not known.
		return cmp.Or(dropAccount(t, e, user),
			t.Exec(`UPDATE lethe_directory_users SET provisioning = 0, account_due = 0, ssh_keys = '', updated_at = $3`+whereLive, e.Log, user, e.RecordedAt.UnixMicro()))
	case ofEmail:
		return t.Exec(`UPDATE lethe_directory_users SET email_voucher = ''`+whereLive, e.Log, user)
	case ofLogin:
		return t.Exec(`UPDATE lethe_directory_users SET login_voucher = ''`+whereLive, e.Log, user)
	case ofLink:
		return dropLinks(t, e, user, w.Provider)
	case ofMembership:
		return dropMember(t, e, user, w.Group)
	default:
		return fmt.Errorf("this version does not know the withdrawal of %q", w.Of)
	}
}
