package auth

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// ViewerTokens open the embedded viewer, and nothing else: none is a bearer key.
const ViewerTokens Sealed[Viewer] = "viewer tokens"

// Viewer is what a viewer token allows.
type Viewer struct {
	ID  string
	Log string
	// Filter is a query that every event shown must match.
	Filter   string `json:",omitempty"`
	Personal bool   `json:",omitempty"`
	// Origins may frame the page.
	Origins []string
	// Issued is the number of the event that records the token. Who is looking is read from
	// there, so that the token holds nothing about them that their erasure could not reach.
	Issued int64
	// Key is that of the token's issuer, with which the token stands and falls.
	Key       string
	ExpiresAt time.Time
}

// Party is how events name the token.
func (v Viewer) Party() lethe.Party { return lethe.Party{Type: "viewer_token", ID: v.ID} }

// Actor is who the views are recorded under. It fails with [account.ErrBadKey] once they are
// erased, and in a log that is not the one that issued the token but has its name.
func (v Viewer) Actor(ctx context.Context, store *lethe.Store) (*lethe.Party, error) {
	log, err := store.Log(ctx, v.Log)
	if errors.Is(err, lethe.ErrNoLog) {
		return nil, account.ErrBadKey
	} else if err != nil {
		return nil, err
	}
	issued, found, err := log.Event(ctx, v.Issued, lethe.Query{Text: v.IssueQuery()})
	if err != nil || !found || issued.Erased || issued.KeyLost {
		return nil, cmp.Or(err, account.ErrBadKey)
	}
	return &issued.Targets[len(issued.Targets)-1], nil
}

// IssueQuery finds the event that records the token. Its targets are the token, and then who
// is looking, if that was told.
func (v Viewer) IssueQuery() string { return "action:lethe.viewer.issued target:" + v.ID }
