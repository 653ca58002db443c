package riversweep_test

import (
	"fmt"
	"log"
	"time"

	"github.com/riverqueue/river"

	"github.com/lethe/lethe/sweep"
	"github.com/lethe/lethe/sweep/riversweep"
)

func ExampleAdd() {
	db := &sweep.Database{} // with DB: stdlib.OpenDBFromPool(pool)
	registry, err := sweep.New(sweep.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sessions := sweep.Rule{Table: "sessions", Class: "security", EndsAt: []string{"expires_at"}}
	if err := registry.Register(db.Participant(sessions), 30*sweep.Day); err != nil {
		log.Fatal(err)
	}

	// The application passes config on to river.NewClient.
	config := &river.Config{Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}}}
	if err := riversweep.Add(config, registry, riversweep.Options{Interval: time.Hour}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(config.PeriodicJobs), "job of kind", riversweep.Args{Class: "security"}.Kind())
	// Output: 1 job of kind retention.security
}
