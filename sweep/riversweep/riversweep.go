// Package riversweep runs each class of a [sweep.Registry] as a periodic River job.
package riversweep

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/riverqueue/river"

	"github.com/lethe/lethe/sweep"
)

// Options say when and where the jobs run.
type Options struct {
	// Interval is the time between runs of a class, and also the budget of each. It
	// is at least a second.
	Interval time.Duration
	// Queue is [river.QueueDefault] unless set. The client must work it.
	Queue string
}

// Args are those of a job. Insert them to sweep a class at once.
type Args struct {
	Class string `json:"class"`
}

// Kind is "retention." and the class.
func (a Args) Kind() string { return "retention." + a.Class }

var validClass = regexp.MustCompile(`^[\w.-]+$`)

// Add gives config a worker and a periodic job for each class that is registered by
// now. Call it once, before [river.NewClient]. A job's recorded output is its
// [sweep.Purged].
func Add(config *river.Config, registry *sweep.Registry, options Options) error {
	if options.Interval < time.Second {
		return fmt.Errorf("an interval of %s is under the minimum of 1s", options.Interval)
	}
	for _, class := range registry.Classes() {
		if !validClass.MatchString(class) {
			return fmt.Errorf("the class %q cannot name a River job: use letters, digits, dots, hyphens and underscores", class)
		}
	}
	if config.Workers == nil {
		config.Workers = river.NewWorkers()
	}
	for _, class := range registry.Classes() {
		args := Args{class}
		// AddWorker cannot take a kind that is only known at run time.
		river.AddWorkerArgs(config.Workers, args, &worker{registry: registry, budget: options.Interval})
		config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(
			river.PeriodicInterval(options.Interval),
			func() (river.JobArgs, *river.InsertOpts) {
				// The next run is the retry. Uniqueness ends with the interval, because River
				// never rescues a job that has no timeout: one that a crash left running
				// would hold back all the rest.
				return args, &river.InsertOpts{Queue: options.Queue, MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByPeriod: options.Interval}}
			},
			// Otherwise an application that restarts more often would never sweep.
			&river.PeriodicJobOpts{ID: args.Kind(), RunOnStart: true},
		))
	}
	return nil
}

type worker struct {
	river.WorkerDefaults[Args]
	registry *sweep.Registry
	budget   time.Duration
}

// Timeout turns River's own off, because the budget governs.
func (*worker) Timeout(*river.Job[Args]) time.Duration { return -1 }

func (w *worker) Work(ctx context.Context, job *river.Job[Args]) error {
	if job.Args.Kind() != job.Kind {
		return river.JobCancel(fmt.Errorf("a job of kind %s cannot sweep the class %q", job.Kind, job.Args.Class))
	}
	report, err := w.registry.Run(ctx, sweep.RunOptions{Class: job.Args.Class, Budget: w.budget})
	return errors.Join(err, river.RecordOutput(ctx, report.Purged))
}
