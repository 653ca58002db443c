// Package forward sends a log's events to signed webhooks, Splunk and syslog.
//
//	forwarder := forward.New(store, forward.Options{})
//	_, secret, err := forwarder.Create(ctx, log, forward.Spec{Name: "siem", Kind: forward.Webhook, URL: "https://siem.example.org/in"})
//	go forwarder.Run(ctx)
//
// Each destination gets the events in order and at least once, from a cursor in the database.
// People go out as pseudonyms unless it opts in. Any number of processes may [Forwarder.Run]:
// one at a time sends to a destination. Every change is an event, whose actor is the caller
// given to [lethe.WithCaller].
package forward

import (
	"errors"
	"log/slog"
	"net/netip"

	"github.com/lethe/lethe"
)

// Errors to test for with [errors.Is]. A value that is refused matches [lethe.ErrInvalid].
var (
	// ErrNoDestination means that the log has no destination of that name.
	ErrNoDestination = errors.New("no such destination")
	// ErrTaken refuses a second destination of one name. Choose another, or change the first.
	ErrTaken = errors.New("the log has a destination of that name")
)

type invalid string

func (e invalid) Error() string        { return string(e) }
func (e invalid) Is(target error) bool { return target == lethe.ErrInvalid }

// MaxDestinations is the most that one log can have.
const MaxDestinations = 16

// Options adjust a [Forwarder]. The zero value reaches public addresses only.
type Options struct {
	// Allow lists the other networks that may be dialled. Only these are sent anything by
	// http://, or personal values by tcp://.
	Allow []netip.Prefix
	// Logger is told of failures. The default discards them.
	Logger *slog.Logger
}

// workersAtOnce bounds the senders that use the store. One that waits for its receiver is
// not among them, so a dead receiver holds up nobody.
const workersAtOnce = 4

// Forwarder keeps a store's destinations, and sends to them. It is safe for concurrent use.
type Forwarder struct {
	store   *lethe.Store
	options Options
	workers chan struct{}
}

// New returns a store's forwarder. It starts nothing.
func New(store *lethe.Store, options Options) *Forwarder {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	return &Forwarder{store, options, make(chan struct{}, workersAtOnce)}
}
