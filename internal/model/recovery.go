package model

// Recovery is what recovering did, or would do, to one log.
type Recovery struct {
	Log string `json:"log"`
	// Adopted counts the events that came back from the archive.
	Adopted int64 `json:"adopted"`
	// Loss is the events that are gone. PublicKey is that of the epoch that follows.
	Loss      Loss   `json:"loss,omitzero"`
	PublicKey string `json:"public_key,omitempty"`
	// Unvouched reports that the backup lacks the newest signing key, so that no earlier
	// public key leads to PublicKey.
	Unvouched bool `json:"unvouched,omitempty"`
	// Erased and LostKeys count subjects, and Holds the holds placed again. A dry run
	// leaves them zero.
	Erased   int `json:"erased"`
	LostKeys int `json:"lost_keys"`
	Holds    int `json:"holds"`
	// WidenedHolds were on people whose keys are lost, and now hold the whole log.
	WidenedHolds []string `json:"widened_holds,omitempty"`
	// Gone reports a log that was made after the backup, and so has no keys, and Destroyed
	// one that had been destroyed. Either's name is free again.
	Gone      bool `json:"gone,omitempty"`
	Destroyed bool `json:"destroyed,omitempty"`
}

// RecoverOptions adjust a recovery.
type RecoverOptions struct {
	// DryRun says what would be done, and changes nothing.
	DryRun bool
}

// Rotated is the outcome of a change of master key.
type Rotated struct {
	// From and To are the ids of the two keys. They are equal if there was nothing to do.
	From string `json:"from"`
	To   string `json:"to"`
	// Keys counts those that this call rewrapped, in so many Logs.
	Keys int64 `json:"keys"`
	Logs int   `json:"logs"`
}

// Destroyed is what is left to say of a log.
type Destroyed struct {
	Log    string `json:"log"`
	ID     string `json:"id"`
	Events int64  `json:"events"`
	// Notice names the signed notice in the archive, which PublicKey verifies.
	Notice    string `json:"notice"`
	PublicKey string `json:"public_key"`
	// Kept says why some of its segments are still in the archive, with no key to open them.
	Kept string `json:"kept,omitempty"`
}
