package forward

import (
	"time"

	"github.com/lethe/lethe"
)

// Kind is the protocol of a destination.
type Kind string

// The kinds.
const (
	// Webhook posts each event, signed as Standard Webhooks are, to an https:// or http:// URL.
	Webhook Kind = "webhook"
	// Splunk posts batches to an HTTP Event Collector.
	Splunk Kind = "splunk"
	// Syslog writes RFC 5424 messages to tls://HOST:PORT or tcp://HOST:PORT.
	Syslog Kind = "syslog"
)

// Spec describes a new destination.
type Spec struct {
	// Name is up to 64 letters, digits, dots, dashes and underscores. It is stored in the clear.
	Name string `json:"name"`
	Kind Kind   `json:"kind" enum:"webhook,splunk,syslog"`
	// URL may hold a secret in its path or query, so those are wrapped and never shown again.
	URL string `json:"url"`
	// Secret is a webhook's whsec_ key, which is made if it is empty; Splunk's token; or for
	// syslog over TLS, if the receiver asks for them, a client certificate and its key in PEM.
	Secret string `json:"secret,omitempty"`
	Settings
	// After is the last event to leave out, so 0 sends the whole history. Nil starts now.
	After *int64 `json:"after,omitempty"`
}

// Settings are the parts of a destination that can be read back.
type Settings struct {
	// Personal opts in to personal values. Otherwise every sealed value reads [lethe.Sealed].
	Personal bool `json:"personal,omitempty"`
	// Actions, unless empty, are the only ones sent beside erasures. One may end in *.
	Actions []string `json:"actions,omitempty"`
	// CA holds the PEM certificates to trust in place of the system's.
	CA string `json:"ca,omitempty"`
	// Index is Splunk's. Empty is the token's default.
	Index string `json:"index,omitempty"`
}

// Change is a change to a destination. A nil field stays as it is.
type Change struct {
	URL *string `json:"url,omitempty"`
	// Secret, if empty, makes a new key for a webhook. Its old key signs too for a day.
	Secret   *string   `json:"secret,omitempty"`
	Personal *bool     `json:"personal,omitempty"`
	Actions  *[]string `json:"actions,omitempty"`
	CA       *string   `json:"ca,omitempty"`
	Index    *string   `json:"index,omitempty"`
	// Paused stops the sending, or lets it go on from where it stopped.
	Paused *bool `json:"paused,omitempty"`
	// After moves the cursor: back to send events again, or forward to pass over them.
	After *int64 `json:"after,omitempty"`
}

// State says how a destination is doing.
type State string

// The states. In the last three nothing is sent until a [Change] sets Paused to false.
const (
	// Active means that the last attempt, if there was one, succeeded.
	Active State = "active"
	// Failing means that it did not, and that there will be another.
	Failing State = "failing"
	// Paused is by an admin's wish.
	Paused State = "paused"
	// Gone means that the webhook answered 410.
	Gone State = "gone"
	// Restored means that the database was restored from a backup, which may have brought back
	// a destination, or settings, that had been given up since.
	Restored State = "restored"
)

// Destination is where a log's events go, and how far they have come. It holds no secret.
type Destination struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Origin is the URL's scheme, host and port.
	Origin string `json:"origin"`
	Settings
	State State `json:"state" enum:"active,failing,paused,gone,restored"`
	// Sent is the last event dealt with, and Lag counts those after it.
	Sent int64 `json:"sent"`
	Lag  int64 `json:"lag"`
	// WaitingSince is when the first of those was recorded. Only List and Get look that up.
	WaitingSince time.Time `json:"waiting_since,omitzero" required:"false"`
	// Missed counts the events that expired from the archive before they could be sent.
	Missed      int64     `json:"missed,omitempty"`
	DeliveredAt time.Time `json:"delivered_at,omitzero" required:"false"`
	// LastFailure stays after the next success. It never quotes the receiver.
	LastFailure string    `json:"last_failure,omitempty"`
	FailedAt    time.Time `json:"failed_at,omitzero" required:"false"`
	// Failures counts those since the last success.
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero" required:"false"`
}

// Advice says what is wrong with the destination and what to do, or is empty.
func (d Destination) Advice() string {
	switch d.State {
	case Failing:
		return d.LastFailure
	case Gone:
		return "the receiver answered 410 Gone; resume the destination with another URL, or delete it"
	case Restored:
		return "the database was restored from a backup; check that the destination and its settings are still wanted, then resume it"
	}
	return ""
}

func (d Destination) party() lethe.Party {
	return lethe.Party{Type: "destination", ID: d.ID, Name: d.Name}
}
