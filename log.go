package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/model"
)

// About a log, and long work on it.
type (
	// LogInfo describes a log.
	LogInfo = model.LogInfo
	// Progress receives the events done and the total, as long work advances.
	Progress = model.Progress
)

// OwnLogName is the name of the log for events about the whole store.
const OwnLogName = model.OwnLogName

// Log is one tenant's history. It is safe for concurrent use.
type Log struct {
	engine *engine.Log
	store  *Store
}

// Store returns the log's store.
func (l *Log) Store() *Store { return l.store }

// Name returns the log's name.
func (l *Log) Name() string { return l.engine.Name() }

// Info describes the log as it is now.
func (l *Log) Info(ctx context.Context) (LogInfo, error) { return l.engine.Info(ctx) }

// CreateLog returns the log of that name, and creates it if there is none. A
// name is up to 64 letters, digits, dots, dashes and underscores, and starts
// with a letter or digit. The name [OwnLogName] is reserved.
func (s *Store) CreateLog(ctx context.Context, name string) (*Log, error) {
	return s.wrapLog(s.engine.CreateLog(ctx, name))
}

// Log returns the log of that name, or [ErrNoLog].
func (s *Store) Log(ctx context.Context, name string) (*Log, error) {
	return s.wrapLog(s.engine.Log(ctx, name))
}

// OwnLog returns the log named [OwnLogName], and creates it if need be. It takes only
// Lethe's own events.
func (s *Store) OwnLog(ctx context.Context) (*Log, error) { return s.wrapLog(s.engine.OwnLog(ctx)) }

// Logs lists the store's logs by name.
func (s *Store) Logs(ctx context.Context) ([]LogInfo, error) { return s.engine.Logs(ctx) }

func (s *Store) wrapLog(log *engine.Log, err error) (*Log, error) {
	if err != nil {
		return nil, err
	}
	return &Log{log, s}, nil
}

// Destroyed is what is left to say of a log.
type Destroyed = model.Destroyed

// DestroyLog destroys a log's keys, events, projected rows, accounts and archived records,
// or fails with [ErrHeld]. Checkpoints and a signed notice stay, and the name is free again.
// If it fails part of the way, run it again.
func (s *Store) DestroyLog(ctx context.Context, name string) (Destroyed, error) {
	return s.engine.DestroyLog(ctx, name)
}
