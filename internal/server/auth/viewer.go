package auth

import (
	"time"

	"github.com/lethe/lethe"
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
	// Who is looking, if that was told.
	Who *Identity `json:",omitempty"`
	// Key is that of the token's issuer, with which the token stands and falls.
	Key       string
	ExpiresAt time.Time
}

// Identity is the person who looks at the viewer.
type Identity struct {
	ID    string `json:"id,omitempty" maxLength:"256"`
	Name  string `json:"name,omitempty" maxLength:"256"`
	Email string `json:"email,omitempty" maxLength:"256" doc:"Ties the views to the person's other events, for a search and an erasure."`
}

// Party is how events name the token.
func (v Viewer) Party() lethe.Party { return lethe.Party{Type: "viewer_token", ID: v.ID} }

// Actor is who the views are recorded under.
func (v Viewer) Actor() *lethe.Party {
	if v.Who == nil {
		return new(v.Party())
	}
	return &lethe.Party{Type: "user", ID: v.Who.ID, Name: v.Who.Name, Email: v.Who.Email}
}
