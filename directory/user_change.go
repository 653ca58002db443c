package directory

import (
	"context"
	"fmt"

	"github.com/lethe/lethe"
)

// CreateUser makes an active user and their key. Inside [lethe.Log.Once], the answer is the id.
func (d *Directory) CreateUser(ctx context.Context, profile Profile) (User, error) {
	if err := profile.Check(); err != nil {
		return User{}, err
	}
	return d.update(ctx, func(ctx context.Context, w writer) (User, error) {
		user, err := w.createUser(ctx, profile.trimmed())
		if err != nil {
			return User{}, err
		}
		return user, w.answer(ctx, user.ID)
	})
}

// createUser is where every way in makes its one key.
func (w writer) createUser(ctx context.Context, profile Profile) (User, error) {
	if err := w.checkFree(ctx, "", profile); err != nil {
		return User{}, err
	}
	id, err := w.tx.NewSubject(ctx)
	if err == nil {
		err = w.append(ctx, profileEvent(userCreated, id, profile, nameVouchers{w.vouchName(id, profile.Email), w.vouchName(id, profile.Login)}))
	}
	if err != nil {
		return User{}, err
	}
	return w.user(ctx, id)
}

func profileEvent(eventType *lethe.Type[profileData], id string, p Profile, v nameVouchers) lethe.Event {
	event := eventType.New(profileData{id, p.Name, p.Email, p.Login, string(v.email), string(v.login)})
	if p.Login != "" {
		event.Targets = []lethe.Party{{Type: "user", ID: id, Login: p.Login}} // so that it is an alias
	}
	return event
}

func (r reader) checkFree(ctx context.Context, id string, p Profile) error {
	for _, field := range [][2]string{{"e-mail address", p.Email}, {"login", p.Login}} {
		if holder, err := r.holder(ctx, field[1]); err != nil {
			return err
		} else if holder.ID != "" && holder.ID != id {
			return fmt.Errorf("the %s is %w by user %s", field[0], ErrTaken, holder.ID)
		}
	}
	return nil
}

// UserChange is what to change about a user. What is nil stays as it is.
type UserChange struct {
	Name *string `json:"name,omitempty"`
	// Giving one of these two, even as it is, lets a first sign-in find the user by it.
	Email *string `json:"email,omitempty"`
	Login *string `json:"login,omitempty"`
	// Active, when false, ends the user's sign-ins and sets their account absent.
	Active *bool `json:"active,omitempty"`

	Provisioning *bool     `json:"provisioning,omitempty"`
	AccountName  *string   `json:"account_name,omitempty"`
	SSHKeys      *[]string `json:"ssh_keys,omitempty"`
}

func or[T any](given *T, current T) T {
	if given != nil {
		return *given
	}
	return current
}

// UpdateUser makes a change, all of it or none.
func (d *Directory) UpdateUser(ctx context.Context, id string, c UserChange) (User, error) {
	return d.update(ctx, func(ctx context.Context, w writer) (User, error) {
		user, err := w.liveUser(ctx, id)
		if err != nil {
			return User{}, err
		}
		// Access ends first and starts last, so that no account is made in between.
		if !or(c.Active, true) {
			err = w.disable(ctx, user, "")
		}
		if profile := (Profile{or(c.Name, user.Name), or(c.Email, user.Email), or(c.Login, user.Login)}); err == nil {
			err = w.setProfile(ctx, user, profile.trimmed(), confirmed{c.Email != nil, c.Login != nil})
		}
		if p := user.Provisioning; err == nil {
			err = w.setProvisioning(ctx, user, Provisioning{or(c.Provisioning, p.On), or(c.AccountName, p.AccountName), or(c.SSHKeys, p.SSHKeys)})
		}
		if err == nil && or(c.Active, false) {
			err = w.enable(ctx, user, "")
		}
		if err != nil {
			return User{}, err
		}
		return w.user(ctx, id)
	})
}

// confirmed says which values of a profile an admin has given.
type confirmed struct{ email, login bool }

// setProfile vouches for no new address or login but an admin's. Whoever has one that is
// vouched for can sign in as the user, with all their roles.
func (w writer) setProfile(ctx context.Context, user User, profile Profile, given confirmed) error {
	had, err := w.nameVouchers(ctx, user.ID)
	next := func(had voucher, was, now string, given bool) voucher {
		if given {
			return w.vouchName(user.ID, now)
		} else if Fold(was) == Fold(now) {
			return had
		}
		return ""
	}
	vouchers := nameVouchers{next(had.email, user.Email, profile.Email, given.email), next(had.login, user.Login, profile.Login, given.login)}
	if err != nil || profile == user.Profile && vouchers == had {
		return err
	}
	check := profile.Check
	if user.Email == "" && user.Login == "" {
		check = profile.checkValues // a sign-in made them
	}
	if err := check(); err != nil {
		return err
	}
	if err := w.checkFree(ctx, user.ID, profile); err != nil {
		return err
	}
	err = w.append(ctx, profileEvent(userChanged, user.ID, profile, vouchers))
	if err == nil && had.email != "" && had.email != vouchers.email {
		err = w.withdraw(ctx, withdrawal{Of: ofEmail, Users: []string{user.ID}})
	}
	if err == nil && had.login != "" && had.login != vouchers.login {
		err = w.withdraw(ctx, withdrawal{Of: ofLogin, Users: []string{user.ID}})
	}
	return err
}

// disable is an admin's doing if provider is empty, and then no provider can undo it.
func (w writer) disable(ctx context.Context, user User, provider string) error {
	if user.State == Disabled && (provider != "" || user.disabledBy == "") {
		return nil
	}
	if err := w.setAbsent(ctx, user.ID); err != nil {
		return err
	}
	return w.withdraw(ctx, withdrawal{Of: ofActiveState, Users: []string{user.ID}, Provider: provider}, userDisabled.New(disabledData{user.ID, provider}))
}

func (w writer) enable(ctx context.Context, user User, provider string) error {
	if user.State == Active || provider != "" && provider != user.disabledBy {
		return nil
	}
	return w.append(ctx, userEnabled.New(userData{user.ID}))
}
