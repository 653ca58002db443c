package account

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lethe/lethe"
)

// SweptAfter is how long the server keeps the row of a revoked or expired account.
const SweptAfter = 90 * 24 * time.Hour

// keptFor allows for replicas whose clocks differ.
const keptFor = SweptAfter - 24*time.Hour

// ofLogOrNone holds for the rows of the log $1, and for those that no log's doctor would read.
const ofLogOrNone = `(log = $1 OR log NOT IN (SELECT name FROM lethe_logs))`

// survey has the ids of the accounts whose rows are not as Lethe left them. A lost row is a
// missing one that a recovery may explain: it adopts events from the archive, but no rows.
type survey struct{ changed, missing, lost []string }

// surveyRows reads the log's size, then the rows, and then the events. So an account that was
// created within that size has its row, or has an event that says why not.
func surveyRows(ctx context.Context, log *lethe.Log) (found survey, _ error) {
	before, err := log.Info(ctx)
	if err != nil {
		return found, err
	}
	rows, err := keyedRows(ctx, log)
	if err != nil {
		return found, err
	}
	lives, recovered, err := readLives(ctx, log)
	if err != nil {
		return found, err
	}
	after, err := log.Info(ctx)
	if err != nil {
		return found, err
	}
	store := log.Store()
	for _, r := range rows {
		life := lives[r.ID]
		delete(lives, r.ID)
		// A recovery revokes without this package's key, so its event vouches for it, until that expires.
		isRevokedAgain := bytes.Equal(r.verifier, []byte{0}) &&
			(micros(life.revokedAt) == micros(r.RevokedAt) || life.revokedAt.IsZero() && life.created <= after.Expired && after.Expired > 0) && !r.RevokedAt.IsZero()
		if !hmac.Equal(r.storedMAC, r.mac(store)) || !hmac.Equal(r.storedAccessMAC, r.accessMAC(store)) && !isRevokedAgain {
			found.changed = append(found.changed, r.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(lives)) {
		switch life := lives[id]; {
		case life.isDeleted, life.created <= after.Expired, life.created > before.Events:
		case !life.endsAt.IsZero() && store.Now().Sub(life.endsAt) >= keptFor:
		case life.created < recovered:
			found.lost = append(found.lost, id)
		default:
			found.missing = append(found.missing, id)
		}
	}
	return found, nil
}

type keyedRow struct {
	*row
	storedMAC, storedAccessMAC []byte
}

func keyedRows(ctx context.Context, log *lethe.Log) (all []keyedRow, _ error) {
	rows, err := log.Store().DB().QueryContext(ctx, `SELECT `+columns+`, mac, access_mac FROM lethe_accounts WHERE `+ofLogOrNone+` ORDER BY id`, log.Name())
	if err != nil {
		return nil, fmt.Errorf("reading the accounts: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var r keyedRow
		if r.row, err = scanRow(func(targets ...any) error { return rows.Scan(append(targets, &r.storedMAC, &r.storedAccessMAC)...) }); err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, rows.Err()
}

// life is what the events say of an account.
type life struct {
	// created is the number of that event, or 0 if it has expired.
	created int64
	// endsAt is its expiry or its first revocation, whichever is earlier, and revokedAt its last.
	endsAt, revokedAt time.Time
	isDeleted         bool
}

// readLives also returns the number of the last recovery's event.
func readLives(ctx context.Context, log *lethe.Log) (lives map[string]life, recovered int64, _ error) {
	const actions = "action:lethe.account.created,lethe.account.revoked,lethe.account.deleted,lethe.recovered"
	lives = map[string]life{}
	for event, err := range log.Search(ctx, lethe.Query{Text: actions, OldestFirst: true, Pseudonyms: true}) {
		if err != nil {
			return nil, 0, err
		}
		if event.Action == "lethe.recovered" {
			recovered = event.Seq
		} else if len(event.Targets) > 0 && isID(event.Targets[0].ID) {
			lives[event.Targets[0].ID] = lives[event.Targets[0].ID].after(event)
		}
	}
	return lives, recovered, nil
}

func (l life) after(event lethe.StoredEvent) life {
	switch event.Action {
	case "lethe.account.created":
		var data eventData
		if json.Unmarshal(event.Data, &data) != nil {
			return life{} // its expiry was sealed, for holding its creator's name
		}
		return life{created: event.Seq, endsAt: data.ExpiresAt}
	case "lethe.account.revoked":
		if l.revokedAt = event.When(); l.endsAt.IsZero() || l.revokedAt.Before(l.endsAt) {
			l.endsAt = l.revokedAt
		}
	default:
		l.isDeleted = true
	}
	return l
}
