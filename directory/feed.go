package directory

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/lethe/lethe"
)

// AccountState says whether an account should exist.
type AccountState string

// The states of an account.
const (
	Present AccountState = "present"
	Absent  AccountState = "absent"
)

// Account is the wanted state of a user's account on other systems. One that is absent names
// only the user's id, so an agent must remember which account it made for whom.
type Account struct {
	User    string       `json:"user"`
	State   AccountState `json:"state"`
	Name    string       `json:"name,omitempty"`
	SSHKeys []string     `json:"ssh_keys,omitempty"`
}

func scanAccount(row lethe.Row) (Account, error) {
	var user, name, keys string
	err := row.Scan(&user, &name, &keys)
	return accountOf(user, name, keys), err
}

func accountOf(user, name, keys string) Account {
	// A name also reads as redacted after a rebuild without its key.
	if name == "" || name == lethe.Redacted {
		return Account{User: user, State: Absent}
	}
	return Account{user, Present, name, keysOf(keys)}
}

// Feed is one page of the accounts that have changed, each in its latest state.
type Feed struct {
	Accounts []Account `json:"accounts"`
	// Cursor continues after them, and is what an agent acknowledges.
	Cursor string `json:"cursor"`
	// More reports that the next page may have accounts already.
	More bool `json:"more"`
}

func parseCursor(cursor string) (int64, error) {
	seq, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 63)
	if err != nil {
		return 0, invalid("the cursor is not one from the feed")
	}
	return int64(seq), nil
}

// Feed returns about limit accounts that changed after a cursor. With "" it starts at the
// beginning, and so lists everyone who has ever had an account.
func (d *Directory) Feed(ctx context.Context, cursor string, limit int) (Feed, error) {
	seq, err := parseCursor(cursor)
	if err != nil {
		return Feed{}, err
	}
	r, err := d.read(ctx)
	if err != nil {
		return Feed{}, err
	}
	limit = cmp.Or(max(limit, 0), 100)
	// One erasure can end several accounts, which a page must not part.
	accounts, err := r.collect(ctx, func(row lethe.Row) (Account, error) {
		var user, name, keys string
		err := row.Scan(&seq, &user, &name, &keys)
		return accountOf(user, name, keys), err
	}, `SELECT f.seq, f.user_id, coalesce(a.name, ''), coalesce(a.ssh_keys, '')
		FROM lethe_directory_feed f LEFT JOIN lethe_directory_accounts a ON a.log = f.log AND a.user_id = f.user_id
		WHERE f.log = $1 AND f.seq > $2
		AND f.seq <= (SELECT max(seq) FROM (SELECT seq FROM lethe_directory_feed WHERE log = $1 AND seq > $2 ORDER BY seq LIMIT $3) page)
		ORDER BY f.seq, f.user_id`, seq, limit)
	return Feed{accounts, strconv.FormatInt(seq, 10), len(accounts) >= limit}, err
}

// Agent is how far one follower of the feed has come.
type Agent struct {
	Name           string    `json:"name"`
	Cursor         string    `json:"cursor"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	// Behind counts the accounts that have changed since.
	Behind int64 `json:"behind"`
}

const selectAgents = `SELECT name, seq, acknowledged_at, (SELECT count(*) FROM lethe_directory_feed f WHERE f.log = a.log AND f.seq > a.seq)
	FROM lethe_directory_agents a WHERE log = $1`

func scanAgent(row lethe.Row) (a Agent, err error) {
	err = row.Scan(&a.Name, &a.Cursor, (*micros)(&a.AcknowledgedAt), &a.Behind)
	return a, err
}

func (r reader) agent(ctx context.Context, name string) (Agent, error) {
	if err := checkLabel("an agent's", name); err != nil {
		return Agent{}, err
	}
	agent, err := r.first(ctx, nil, scanAgent, selectAgents+` AND name = $2`, name)
	if err == nil && agent.Name == "" {
		agent.Name, agent.Cursor = name, "0"
		agent.Behind, err = r.first(ctx, nil, column[int64], `SELECT count(*) FROM lethe_directory_feed WHERE log = $1`)
	}
	return agent, err
}

// Agent returns one agent. A new name is at the feed's beginning.
func (d *Directory) Agent(ctx context.Context, name string) (Agent, error) {
	r, err := d.read(ctx)
	if err != nil {
		return Agent{}, err
	}
	return r.agent(ctx, name)
}

// Agents lists those that have acknowledged anything.
func (d *Directory) Agents(ctx context.Context) ([]Agent, error) {
	r, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	return r.collect(ctx, scanAgent, selectAgents+` ORDER BY name`)
}

// Acknowledge records that an agent has applied the feed up to a cursor. An older cursor
// changes nothing.
func (d *Directory) Acknowledge(ctx context.Context, name, cursor string) (Agent, error) {
	seq, err := parseCursor(cursor)
	if err != nil {
		return Agent{}, err
	}
	return d.update(ctx, func(ctx context.Context, w writer) (Agent, error) {
		agent, err := w.agent(ctx, name)
		if before, _ := parseCursor(agent.Cursor); err != nil || seq <= before {
			return agent, err
		}
		// Past the end, it would skip the removals that are yet to come.
		_, err = w.first(ctx, invalid("the cursor is past the end of the feed; read it again from the beginning"), column[int64],
			`SELECT seq FROM lethe_directory_feed WHERE log = $1 AND seq >= $2 LIMIT 1`, seq)
		if err == nil {
			err = w.append(ctx, feedAcknowledged.New(acknowledgedData{name, seq}))
		}
		if err != nil {
			return Agent{}, err
		}
		return w.agent(ctx, name)
	})
}
