package directory

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// GroupChange is what to change about a group. What is nil stays as it is. It costs as much
// as the members that it names, unless it clears the group.
type GroupChange struct {
	Name, OutsideID *string
	Role            *account.Role
	// Provider, if set, is who makes the change, and any other's group is [ErrNoGroup]. Members
	// whom it has no link to are then left out, since it may send someone who has been deleted.
	Provider string

	cleared bool
	// wanted says of each user named whether they are to be a member.
	wanted map[string]bool
}

// Add adds users by their ids. Of several calls about a user, the last one counts.
func (c *GroupChange) Add(users ...string) { c.want(true, users) }

// Remove removes users by their ids.
func (c *GroupChange) Remove(users ...string) { c.want(false, users) }

// Clear removes every member, apart from those added later.
func (c *GroupChange) Clear() { c.cleared, c.wanted = true, nil }

func (c *GroupChange) want(member bool, users []string) {
	if c.wanted == nil {
		c.wanted = map[string]bool{}
	}
	for _, user := range users {
		c.wanted[strings.ToUpper(user)] = member
	}
}

func (d *Directory) newID() string {
	return ulid.MustNew(ulid.Timestamp(d.log.Store().Now()), rand.Reader).String()
}

// CreateGroup makes a group, which needs a name. Inside [lethe.Log.Once], the answer is the id.
func (d *Directory) CreateGroup(ctx context.Context, c GroupChange) (Group, error) {
	return d.update(ctx, func(ctx context.Context, w writer) (Group, error) {
		group, err := w.changeGroup(ctx, Group{ID: d.newID(), Provider: c.Provider}, c)
		if err != nil {
			return Group{}, err
		}
		return group, w.answer(ctx, group.ID)
	})
}

func (r reader) groupOf(ctx context.Context, provider, id string) (Group, error) {
	group, err := r.group(ctx, id)
	if err == nil && provider != "" && provider != group.Provider {
		return Group{}, ErrNoGroup
	}
	return group, err
}

// UpdateGroup makes a change, all of it or none.
func (d *Directory) UpdateGroup(ctx context.Context, id string, c GroupChange) (Group, error) {
	return d.update(ctx, func(ctx context.Context, w writer) (Group, error) {
		group, err := w.groupOf(ctx, c.Provider, id)
		if err != nil {
			return Group{}, err
		}
		// The change would vouch for the row as it is.
		stored, err := w.first(ctx, nil, column[voucher], `SELECT voucher FROM lethe_directory_groups WHERE log = $1 AND id = $2`, group.ID)
		if err = cmp.Or(err, stored.check("groups", w.vouchGroup(group))); err != nil {
			return Group{}, err
		}
		return w.changeGroup(ctx, group, c)
	})
}

// DeleteGroup deletes a group, and no user. If provider is set, it must be the group's.
func (d *Directory) DeleteGroup(ctx context.Context, provider, id string) error {
	return d.change(ctx, func(ctx context.Context, w writer) error {
		group, err := w.groupOf(ctx, provider, id)
		if err != nil {
			return err
		}
		return w.withdraw(ctx, withdrawal{Of: ofGroup, Group: group.ID}, groupDeleted.New(group.data("")))
	})
}

func (w writer) changeGroup(ctx context.Context, was Group, c GroupChange) (Group, error) {
	group := was
	group.Name, group.OutsideID, group.Role = strings.TrimSpace(or(c.Name, was.Name)), or(c.OutsideID, was.OutsideID), or(c.Role, was.Role)
	if group.Name == "" {
		return Group{}, invalid("a group needs a name")
	}
	if err := cmp.Or(checkText("a group's name", group.Name), checkText("an outside id", group.OutsideID), checkRole(group.Role)); err != nil {
		return Group{}, err
	}
	events, removed, err := w.memberEvents(ctx, group, c)
	if err != nil {
		return Group{}, err
	}
	if group != was {
		rival, err := w.first(ctx, nil, scanGroup, selectGroups+` AND provider = $2 AND name_key = $3 AND id <> $4`, group.Provider, Fold(group.Name), group.ID)
		if err != nil {
			return Group{}, err
		} else if rival.ID != "" {
			return Group{}, fmt.Errorf("the name is %w by group %s", ErrTaken, rival.ID)
		}
		events = slices.Insert(events, 0, groupSet.New(group.data(w.vouchGroup(group))))
	}
	if err = w.append(ctx, events...); err == nil {
		err = w.withdrawFrom(ctx, removed, withdrawal{Of: ofMembership, Group: group.ID})
	}
	if err == nil && was.Role != "" && was.Role != group.Role {
		err = w.withdraw(ctx, withdrawal{Of: ofRole, Group: group.ID, Role: group.Role, Voucher: w.vouchGroup(group)})
	}
	if err != nil {
		return Group{}, err
	}
	return w.group(ctx, group.ID)
}

func (w writer) memberEvents(ctx context.Context, group Group, c GroupChange) (events []lethe.Event, removed []string, err error) {
	remove := func(user string) {
		events, removed = append(events, memberRemoved.New(memberData{Group: group.ID, User: user})), append(removed, user)
	}
	if c.cleared {
		members, err := w.collect(ctx, column[string], `SELECT user_id FROM lethe_directory_members WHERE log = $1 AND group_id = $2 ORDER BY user_id`, group.ID)
		if err != nil {
			return nil, nil, err
		}
		for _, user := range members {
			if _, named := c.wanted[user]; !named {
				remove(user)
			}
		}
	}
	for users := range slices.Chunk(slices.Sorted(maps.Keys(c.wanted)), 500) {
		isMember, err := w.candidates(ctx, group, users)
		if err != nil {
			return nil, nil, err
		}
		for _, user := range users {
			switch member, eligible := isMember[user]; {
			case !eligible && c.Provider == "":
				if _, err := checkID("user", user); err != nil || c.wanted[user] {
					return nil, nil, cmp.Or(err, ErrNoUser)
				}
			case eligible && c.wanted[user] && !member:
				events = append(events, memberAdded.New(memberData{group.ID, user, w.vouchMember(group.ID, user)}))
			case member && !c.wanted[user]:
				remove(user)
			}
		}
	}
	return events, removed, nil
}

// candidates says, of those users who may be members, whether they are. It counts, because
// PostgreSQL may answer such an EXISTS by hashing all of a provider's links.
func (r reader) candidates(ctx context.Context, group Group, users []string) (map[string]bool, error) {
	args, list := []any{group.ID, group.Provider}, "''"
	for _, user := range users {
		if isStorable(user) {
			args = append(args, user)
			list += fmt.Sprintf(", $%d", len(args)+1)
		}
	}
	isMember := map[string]bool{}
	_, err := r.collect(ctx, func(row lethe.Row) (user string, err error) {
		var member bool
		err = row.Scan(&user, &member)
		isMember[user] = member
		return user, err
	}, `SELECT id, (SELECT count(*) FROM lethe_directory_members m WHERE m.log = u.log AND m.group_id = $2 AND m.user_id = u.id)
		FROM lethe_directory_users u WHERE log = $1 AND id IN (`+list+`) AND state <> 'deleted'
		AND ($3 = '' OR 0 < (SELECT count(*) FROM lethe_directory_links l WHERE l.log = u.log AND l.provider = $3 AND l.kind = 'scim' AND l.user_id = u.id))`, args...)
	return isMember, err
}
