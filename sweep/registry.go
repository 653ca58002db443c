package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/appdb"
)

// Options adjust a registry.
type Options struct {
	// BatchSize is from 1 to [MaxBatchSize]. Zero means [DefaultBatchSize].
	BatchSize int
	// Now is the clock, [time.Now] unless set.
	Now func() time.Time
}

// Registry says what becomes of each table. Each is claimed once, by Register,
// HandledBy, GoesWith or Exempt, and a second claim fails. Once the claims are made,
// it is safe for concurrent use.
type Registry struct {
	options Options
	members []*member
	claims  []claim
}

// A member is a registered participant.
type member struct {
	Participant
	period time.Duration
	// turn is held by the run that is calling Purge.
	turn chan struct{}
}

type claim struct {
	table  appdb.Name
	fate   Fate
	member *member
	// parent is set for a table that goes with another, and detail is the class, the
	// job, the parent or the reason.
	parent appdb.Name
	detail string
}

// New returns an empty registry.
func New(options Options) (*Registry, error) {
	options.BatchSize = cmp.Or(options.BatchSize, DefaultBatchSize)
	if options.BatchSize < 1 || options.BatchSize > MaxBatchSize {
		return nil, fmt.Errorf("a batch size of %d is not from 1 to %d", options.BatchSize, MaxBatchSize)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Registry{options: options}, nil
}

// Register adds a participant, which runs after those before it. Its rows are kept
// for period after their end: at least a [Day], or [Never]. Participants of one class
// may have different periods.
func (r *Registry) Register(participant Participant, period time.Duration) error {
	tables := strings.Join(participant.Tables, ", ")
	switch {
	case len(participant.Tables) == 0:
		return errors.New("a participant must own a table")
	case strings.TrimSpace(participant.Class) == "":
		return fmt.Errorf("%s: no class is given", tables)
	case participant.Purge == nil:
		return fmt.Errorf("%s: no purge function is given", tables)
	case period == Varies && participant.rule != nil:
		return fmt.Errorf("%s: a rule has no periods of its own, so its period cannot vary", tables)
	case period != Never && period != Varies && period < Day:
		return fmt.Errorf("%s: a period of %s is under the minimum of 1d", tables, period)
	}
	if participant.rule != nil {
		if err := participant.rule.check(); err != nil {
			return fmt.Errorf("%s: %w", tables, err)
		}
	}
	participant.Tables = slices.Clone(participant.Tables)
	added := &member{participant, period, make(chan struct{}, 1)}
	if err := r.claim(claim{fate: Swept, member: added, detail: participant.Class}, participant.Tables...); err != nil {
		return err
	}
	r.members = append(r.members, added)
	return nil
}

// HandledBy says that a job outside the registry deletes a table's rows. The check
// wants the job among [CheckOptions.Jobs].
func (r *Registry) HandledBy(table, job string) error {
	return r.claim(claim{fate: Handled, detail: job}, table)
}

// GoesWith says that a table's rows are deleted with those of its parent, as by
// ON DELETE CASCADE. The check wants the parent covered.
func (r *Registry) GoesWith(table, parent string) error {
	name, err := appdb.ParseName(parent)
	if err != nil {
		return err
	}
	return r.claim(claim{fate: WithParent, parent: name, detail: name.String()}, table)
}

// Exempt says why a table's rows are not deleted by time. To the check, a blank
// reason is none.
func (r *Registry) Exempt(table, reason string) error {
	return r.claim(claim{fate: Exempt, detail: strings.TrimSpace(reason)}, table)
}

// claim claims all the tables, or none.
func (r *Registry) claim(made claim, tables ...string) (err error) {
	claims := r.claims
	for _, table := range tables {
		if made.table, err = appdb.ParseName(table); err != nil {
			return err
		}
		if slices.ContainsFunc(claims, func(earlier claim) bool { return earlier.table == made.table }) {
			return fmt.Errorf("table %s is already claimed", made.table)
		}
		claims = append(claims, made)
	}
	r.claims = claims
	return nil
}

// Classes returns the participants' classes, in the order of registration.
func (r *Registry) Classes() []string {
	var classes []string
	for _, m := range r.members {
		if !slices.Contains(classes, m.Class) {
			classes = append(classes, m.Class)
		}
	}
	return classes
}
