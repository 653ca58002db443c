package directory

import (
	"context"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// Group is a set of users. Its name is stored in the clear, so let it name no person.
type Group struct {
	ID string `json:"id"`
	// Name is unique among the groups of its provider, whatever the letter case.
	Name string `json:"name"`
	// Provider is empty for a group that an admin made. A provider's group has only users
	// that it has a SCIM link to.
	Provider  string `json:"provider,omitempty"`
	OutsideID string `json:"outside_id,omitempty"`
	// Role, if set, is given to the members when they sign in, for as long as they are members.
	Role      account.Role `json:"role,omitempty"`
	CreatedAt time.Time    `json:"created_at"`
	UpdatedAt time.Time    `json:"updated_at"`
}

func (g Group) data(v voucher) groupData {
	return groupData{g.ID, g.Name, g.Provider, g.OutsideID, g.Role, v}
}

const selectGroups = `SELECT id, name, provider, outside_id, role, created_at, updated_at FROM lethe_directory_groups g WHERE log = $1`

func scanGroup(row lethe.Row) (g Group, err error) {
	err = row.Scan(&g.ID, &g.Name, &g.Provider, &g.OutsideID, &g.Role, (*micros)(&g.CreatedAt), (*micros)(&g.UpdatedAt))
	return g, err
}

func (r reader) group(ctx context.Context, id string) (Group, error) {
	id, err := checkID("group", id)
	if err != nil {
		return Group{}, err
	}
	return r.first(ctx, ErrNoGroup, scanGroup, selectGroups+` AND id = $2`, id)
}

// Group returns the group of an id, or [ErrNoGroup].
func (d *Directory) Group(ctx context.Context, id string) (Group, error) {
	r, err := d.read(ctx)
	if err != nil {
		return Group{}, err
	}
	return r.group(ctx, id)
}

// GroupQuery selects groups. Each field narrows it if it is set.
type GroupQuery struct {
	// Name matches in any letter case, and Member is a user's id.
	ID, Provider, Name, OutsideID, Member string
}

// Groups lists groups.
func (d *Directory) Groups(ctx context.Context, q GroupQuery, page Page) ([]Group, error) {
	query, args := selectGroups, []any{}
	if q.Member != "" {
		if !isStorable(q.Member) {
			return nil, nil
		}
		query, args = query+` AND id IN (SELECT group_id FROM lethe_directory_members WHERE log = $1 AND user_id = $3)`, append(args, q.Member)
	}
	query, args, possible := narrow(query, args, [][2]string{{"id", q.ID}, {"provider", q.Provider}, {"name_key", Fold(q.Name)}, {"outside_id", q.OutsideID}})
	if !possible {
		return nil, nil
	} else if q.ID == "" && q.Name == "" && q.Member == "" {
		query += inOrder("g")
	}
	return d.readPage(ctx, page, scanGroup, query, "id", args...)
}

// CountGroups counts a provider's groups.
func (d *Directory) CountGroups(ctx context.Context, provider string) (int, error) {
	r, err := d.read(ctx)
	if err != nil {
		return 0, err
	}
	return r.first(ctx, nil, column[int], `SELECT count(*) FROM lethe_directory_groups g WHERE log = $1 AND provider = $2`+inOrder("g"), provider)
}

// Members lists the ids of a group's members.
func (d *Directory) Members(ctx context.Context, group string, page Page) ([]string, error) {
	group, err := checkID("group", group)
	if err != nil {
		return nil, err
	}
	return d.readPage(ctx, page, column[string], `SELECT user_id FROM lethe_directory_members WHERE log = $1 AND group_id = $3`, "user_id", group)
}
