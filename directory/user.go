package directory

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// State says whether a user has access.
type State string

// The states of a user.
const (
	Active State = "active"
	// Disabled ends access and keeps the key, and can be undone.
	Disabled State = "disabled"
	// Deleted is for ever. The personal values read [lethe.Redacted], unless a hold delays that.
	Deleted State = "deleted"
)

// Profile is who a user is. All of it is personal. No two users who are not deleted share an
// address or a login, whatever the letter case.
type Profile struct {
	Name  string `json:"name"`
	Email string `json:"email"`
	Login string `json:"login"`
}

// Check refuses a profile that [Directory.CreateUser] would, unless that is for being taken.
func (p Profile) Check() error {
	if p = p.trimmed(); p.Email == "" && p.Login == "" {
		return invalid("a user needs an e-mail address or a login")
	}
	return p.checkValues()
}

func (p Profile) trimmed() Profile {
	return Profile{strings.TrimSpace(p.Name), strings.TrimSpace(p.Email), strings.TrimSpace(p.Login)}
}

func (p Profile) checkValues() error {
	return cmp.Or(checkText("a name", p.Name), checkAddress(p.Email), checkText("a login", p.Login))
}

// User is a person with one key.
type User struct {
	// ID is also their subject id. An event from any source that gives it as a party's id is theirs.
	ID    string `json:"id"`
	State State  `json:"state"`
	Profile
	Provisioning Provisioning `json:"provisioning"`
	CreatedAt    time.Time    `json:"created_at"`
	UpdatedAt    time.Time    `json:"updated_at"`
	DisabledAt   time.Time    `json:"disabled_at,omitzero"`
	DeletedAt    time.Time    `json:"deleted_at,omitzero"`
	// ErasedAt is zero for a deleted user whose erasure waits.
	ErasedAt time.Time `json:"erased_at,omitzero"`

	// disabledBy is the provider that may enable them again.
	disabledBy string
}

// Party is how events name the user.
func (u User) Party() lethe.Party { return lethe.Party{Type: "user", ID: u.ID} }

const selectUsers = `SELECT id, state, name, email, login, provisioning, account_name, ssh_keys,
	created_at, updated_at, disabled_at, deleted_at, erased_at, disabled_by FROM lethe_directory_users u WHERE log = $1 AND `

func scanUser(row lethe.Row) (u User, err error) {
	var keys string
	err = row.Scan(&u.ID, &u.State, &u.Name, &u.Email, &u.Login, &u.Provisioning.On, &u.Provisioning.AccountName, &keys,
		(*micros)(&u.CreatedAt), (*micros)(&u.UpdatedAt), (*micros)(&u.DisabledAt), (*micros)(&u.DeletedAt), (*micros)(&u.ErasedAt), &u.disabledBy)
	u.Provisioning.SSHKeys = keysOf(keys)
	return u, err
}

func (r reader) user(ctx context.Context, id string) (User, error) {
	id, err := checkID("user", id)
	if err != nil {
		return User{}, err
	}
	return r.first(ctx, ErrNoUser, scanUser, selectUsers+`id = $2`, id)
}

func (r reader) liveUser(ctx context.Context, id string) (User, error) {
	user, err := r.user(ctx, id)
	if user.State == Deleted {
		return User{}, ErrDeleted
	}
	return user, err
}

// holder returns the user who has an address or a login, or a zero one.
func (r reader) holder(ctx context.Context, name string) (User, error) {
	if !isStorable(name) {
		return User{}, nil
	}
	return r.first(ctx, nil, scanUser, selectUsers+`email_key = $2 AND state <> 'deleted' UNION ALL `+selectUsers+`login_key = $2 AND state <> 'deleted'`, Fold(name))
}

// User returns the user of an id, also a deleted one, or [ErrNoUser].
func (d *Directory) User(ctx context.Context, id string) (User, error) {
	r, err := d.read(ctx)
	if err != nil {
		return User{}, err
	}
	return r.user(ctx, id)
}

// FindUser returns the user who has an address or a login, and is not deleted, or [ErrNoUser].
func (d *Directory) FindUser(ctx context.Context, name string) (User, error) {
	r, err := d.read(ctx)
	if err != nil {
		return User{}, err
	}
	user, err := r.holder(ctx, strings.TrimSpace(name))
	if user.ID == "" {
		return User{}, cmp.Or(err, ErrNoUser)
	}
	return user, nil
}

// Page is part of a list that is in the order of its ids.
type Page struct {
	// After is the last id already seen, and Offset skips so many more.
	After  string
	Offset int
	// Limit is 100 unless set.
	Limit int
}

// clause ends a query whose ids are in a column. It takes After as $2.
func (p Page) clause(column string) string {
	return fmt.Sprintf(` AND %[1]s > $2 ORDER BY %[1]s LIMIT %d OFFSET %d`, column, cmp.Or(max(p.Limit, 0), 100), max(p.Offset, 0))
}

// readPage returns one page of a query, whose own parameters start at $3.
func (d *Directory) readPage[T any](ctx context.Context, page Page, scan func(lethe.Row) (T, error), query, column string, args ...any) ([]T, error) {
	r, err := d.read(ctx)
	if page.After != "" && err == nil {
		page.After, err = checkID("cursor", page.After)
	}
	if err != nil {
		return nil, err
	}
	return r.collect(ctx, scan, query+page.clause(column), append([]any{page.After}, args...)...)
}

// Users lists the users in a state, or with "" those who are not deleted.
func (d *Directory) Users(ctx context.Context, state State, page Page) ([]User, error) {
	switch state {
	case "":
		return d.readPage(ctx, page, scanUser, selectUsers+`state <> 'deleted'`+inOrder("u"), "id")
	case Active, Disabled, Deleted:
		return d.readPage(ctx, page, scanUser, selectUsers+`state = $3`+inOrder("u"), "id", string(state))
	}
	return nil, invalid("a user's state is active, disabled or deleted")
}
