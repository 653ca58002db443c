package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// AddLink makes a SCIM link. It is to the user who has its address, or else to a new user.
// It fails with [ErrTaken] if the provider has a link to that user, or one with that login.
func (d *Directory) AddLink(ctx context.Context, link Link) (Link, error) {
	link.Kind, link.Profile = SCIM, link.trimmed()
	if err := cmp.Or(link.check(), link.Check()); err != nil {
		return Link{}, err
	}
	return d.update(ctx, func(ctx context.Context, w writer) (Link, error) {
		user, err := w.holder(ctx, link.Email)
		// Two providers may give one plain login to two people, but not one address.
		if user.ID == "" && err == nil && addressForm.MatchString(link.Login) {
			user, err = w.holder(ctx, link.Login)
		}
		if user.ID == "" && err == nil {
			user, err = w.createUser(ctx, link.Profile)
		}
		if err != nil {
			return Link{}, err
		}
		if _, err := w.scimLink(ctx, link.Provider, user.ID); err == nil {
			return Link{}, fmt.Errorf("the e-mail address or login is %w by user %s", ErrTaken, user.ID)
		} else if !errors.Is(err, ErrNoUser) {
			return Link{}, err
		}
		link.User = user.ID
		return w.applyLink(ctx, user, Link{Profile: link.Profile}, link)
	})
}

// UpdateLink changes a provider's SCIM link to a user, under the log's lock. What changes in
// its profile changes in the user's too, but no first sign-in finds them by a changed address or login.
func (d *Directory) UpdateLink(ctx context.Context, provider, id string, change func(*Link) error) (Link, error) {
	return d.update(ctx, func(ctx context.Context, w writer) (Link, error) {
		was, err := w.scimLink(ctx, provider, id)
		if err != nil {
			return Link{}, err
		}
		link := was
		if err := change(&link); err != nil {
			return Link{}, err
		}
		link.User, link.Provider, link.Kind, link.Profile = was.User, was.Provider, was.Kind, link.trimmed()
		user, err := w.liveUser(ctx, id)
		if err = cmp.Or(err, link.check(), link.Check()); err != nil {
			return Link{}, err
		}
		return w.applyLink(ctx, user, was, link)
	})
}

// applyLink takes into the user's profile what is new or was missing. So a provider that
// repeats itself undoes nobody else's change.
func (w writer) applyLink(ctx context.Context, user User, was, link Link) (Link, error) {
	take := func(current, was, now string) string {
		if current == "" || was != now && (now != "" || current == was) {
			return now
		}
		return current
	}
	rival, err := w.link(ctx, link.Provider, SCIM, "login_key", Fold(link.Login))
	if rival.User != "" && rival.User != user.ID {
		err = fmt.Errorf("the login is %w by user %s", ErrTaken, rival.User)
	}
	if err == nil {
		err = w.setProfile(ctx, user, Profile{take(user.Name, was.Name, link.Name), take(user.Email, was.Email, link.Email), take(user.Login, was.Login, link.Login)}, confirmed{})
	}
	if err == nil {
		err = w.setLink(ctx, was, link, "")
	}
	if err == nil && link.Active {
		err = w.enable(ctx, user, link.Provider)
	} else if err == nil {
		err = w.disable(ctx, user, link.Provider)
	}
	if err != nil {
		return Link{}, err
	}
	return w.scimLink(ctx, link.Provider, user.ID)
}

func (w writer) setLink(ctx context.Context, was, l Link, v voucher) error {
	if was.User != "" && was.OutsideID == l.OutsideID && was.Profile == l.Profile && was.Attributes == l.Attributes {
		return nil
	}
	data := linkData{l.User, l.Provider, l.Kind, l.OutsideID, l.Name, l.Email, l.Login, nil, l.Attributes, string(v)}
	for _, other := range l.OtherEmails {
		data.OtherEmails = append(data.OtherEmails, address{other})
	}
	return w.append(ctx, linkSet.New(data))
}

// RemoveLink takes a user out of a provider that has a SCIM link to them: its links, its
// groups and its sign-ins. If no other provider has a link, it is [Directory.DeleteUser].
func (d *Directory) RemoveLink(ctx context.Context, provider, id string) error {
	isLast := func(ctx context.Context, r reader) (bool, error) {
		link, err := r.scimLink(ctx, provider, id)
		if err != nil {
			return false, err
		}
		others, err := r.first(ctx, nil, column[int], `SELECT count(*) FROM lethe_directory_links WHERE log = $1 AND user_id = $2 AND provider <> $3`, link.User, provider)
		return others == 0, err
	}
	for {
		last, err := d.update(ctx, func(ctx context.Context, w writer) (bool, error) {
			if last, err := isLast(ctx, w.reader); last || err != nil {
				return last, err
			}
			user, _ := checkID("user", id)
			return false, w.withdraw(ctx, withdrawal{Of: ofLink, Users: []string{user}, Provider: provider}, linkRemoved.New(userAtProvider{user, provider}))
		})
		if last {
			err = d.deleteIf(ctx, id, "deleted by their last provider", isLast)
		}
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}
