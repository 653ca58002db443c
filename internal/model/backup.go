package model

import "time"

// Backup describes a backup.
type Backup struct {
	// Store is the store's id, and MasterKey that of the one key that opens the backup.
	Store     string    `json:"store"`
	MasterKey string    `json:"master_key"`
	CreatedAt time.Time `json:"created_at"`
	// Events counts those of all Logs, also the ones in the archive.
	Logs   int   `json:"logs"`
	Events int64 `json:"events"`
}

// RestoreOptions adjust a restore.
type RestoreOptions struct {
	// DryRun checks the backup, says what it would undo, and changes nothing.
	DryRun bool
	// Progress counts events.
	Progress Progress
}

// Restored is what a restore did, or would do.
type Restored struct {
	Backup
	// Replaces reports that the database held the store, and Done that it now holds the backup.
	Replaces   bool       `json:"replaces"`
	Done       bool       `json:"done"`
	Behind     []Behind   `json:"behind"`
	Recoveries []Recovery `json:"recoveries"`
	// Unbuilt names the projections that wait for a process that has their code.
	Unbuilt []string `json:"unbuilt,omitempty"`
}

// Behind is a log that has gone on since a backup, from Events to Newest.
type Behind struct {
	Log    string `json:"log"`
	Events int64  `json:"events"`
	Newest int64  `json:"newest"`
	// Gone reports one that was made since. Newest is then 0 unless the database has it.
	Gone bool `json:"gone,omitempty"`
}
