// Package directory keeps a log's users, groups and identity links, as typed events and a
// projection. A user is a subject, and deleting one is [lethe.Log.Erase].
//
//	store, err := lethe.Open(ctx, directory.With(lethe.Options{}))
//	log, err := store.CreateLog(ctx, "default")
//	users := directory.Of(log)
//	ana, err := users.CreateUser(ctx, directory.Profile{Name: "Ana Silva", Email: "ana@example.org"})
//	receipt, err := users.DeleteUser(ctx, ana.ID, "left the company")
//
// Every change is an event, whose actor is the caller given to [lethe.WithCaller]. A call
// that changes nothing appends nothing. A log that has never had a change pays nothing.
package directory

import (
	"context"
	"errors"
	"slices"

	"github.com/lethe/lethe"
)

// Errors to test for with [errors.Is]. A value that is refused matches [lethe.ErrInvalid].
var (
	// ErrNoUser means that the log has no such user, or that the provider has no link to them.
	ErrNoUser = errors.New("no such user")
	// ErrNoGroup means that the log has no such group.
	ErrNoGroup = errors.New("no such group")
	// ErrNoProvider means that the log has no provider of that name.
	ErrNoProvider = errors.New("no such provider")
	// ErrTaken refuses an address, a login or a name that must be unique. Choose another.
	ErrTaken = errors.New("already taken")
	// ErrDeleted refuses a change to a deleted user. Create a new one.
	ErrDeleted = errors.New("the user is deleted")
	// ErrRefused refuses a sign-in. Its text says what an admin would have to change.
	ErrRefused = errors.New("the sign-in is refused")
)

type invalid string

func (e invalid) Error() string        { return string(e) }
func (e invalid) Is(target error) bool { return target == lethe.ErrInvalid }

const (
	projectionName = "lethe.directory"
	// source is that of the events, and so of users' logins.
	source = "directory"
)

// With adds the directory's projection, listeners and health check to a store's options,
// unless they are there.
func With(options lethe.Options) lethe.Options {
	if slices.ContainsFunc(options.Projections, func(p lethe.Projection) bool { return p.Name == projectionName }) {
		return options
	}
	options.Projections = append(slices.Clip(options.Projections), projection())
	options.Listeners = append(slices.Clip(options.Listeners),
		lethe.Listener{Action: provisioningSet.Action(), Notify: syncAccount},
		lethe.Listener{Action: userEnabled.Action(), Notify: syncAccount})
	options.Checks = append(slices.Clip(options.Checks), checkAccounts)
	return options
}

// Directory is the users of one log. It is safe for concurrent use.
type Directory struct{ log *lethe.Log }

// Of returns the directory of a log, whose store was opened [With] it.
func Of(log *lethe.Log) *Directory { return &Directory{log} }

// isInstalled is false for a store that has only been opened without the directory, or read-only.
func isInstalled(ctx context.Context, store *lethe.Store) (bool, error) {
	tables, err := store.Tables(ctx)
	return slices.ContainsFunc(tables, func(table lethe.Table) bool { return table.Name == "lethe_directory_users" }), err
}
