package model

import (
	"encoding/json"
	"time"
)

// Activity is something that was done to Lethe itself, such as a read of personal values.
type Activity struct {
	// Name is words of lower-case letters and underscores with dots between, at least
	// two: "account.created". The event's action is "lethe." and the name.
	Name    string
	Targets []Party
	Data    json.RawMessage
}

// OnceKey identifies a request that may be repeated. Both parts are stored for a day,
// so derive them with a secret that the store does not have.
type OnceKey struct {
	// Key names the request, and Digest stands for its content.
	Key, Digest [32]byte
}

// OncePeriod is how long an answer is kept for a repeated request.
const OncePeriod = 24 * time.Hour
