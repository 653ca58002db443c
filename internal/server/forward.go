package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/sweep"
)

func (s *Server) setUpForwarding() error {
	s.forwarder = forward.New(s.store, forward.Options{Allow: s.options.Egress, Logger: s.logger})
	s.metrics.registry.MustRegister(forwardMetrics{s.forwarder})
	return s.sweeps.Register(sweep.Participant{
		Class: classSecurity, Tables: []string{"lethe_destinations"},
		Purge: func(ctx context.Context, _ time.Time, _ int) (sweep.Purged, error) {
			deleted, err := s.forwarder.Sweep(ctx)
			return sweep.Purged{Deleted: deleted}, err
		},
	}, sweep.Varies)
}

// startForwarding sends until ctx ends. It is no part of a round, which may be an hour away.
func (s *Server) startForwarding(ctx context.Context) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.forwarder.Run(ctx)
	}()
	return func() { <-done }
}

var (
	forwardLag     = prometheus.NewDesc("lethe_forward_lag_events", "The most events that wait for one destination, of those that no admin has paused.", nil, nil)
	forwardFailing = prometheus.NewDesc("lethe_forward_failing_destinations", "Destinations whose last attempt failed.", nil, nil)
	forwardStopped = prometheus.NewDesc("lethe_forward_stopped_destinations", "Destinations that wait for an admin, after a restore or an answer of 410.", nil, nil)
)

// forwardMetrics are the store's, so every replica gives the same. They are left out while
// the database is silent, because a zero would read as no lag.
type forwardMetrics struct{ forwarder *forward.Forwarder }

func (forwardMetrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- forwardLag
	descriptions <- forwardFailing
	descriptions <- forwardStopped
}

func (m forwardMetrics) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	if summary, err := m.forwarder.Summary(ctx); err == nil {
		metrics <- prometheus.MustNewConstMetric(forwardLag, prometheus.GaugeValue, float64(summary.Lag))
		metrics <- prometheus.MustNewConstMetric(forwardFailing, prometheus.GaugeValue, float64(summary.Failing))
		metrics <- prometheus.MustNewConstMetric(forwardStopped, prometheus.GaugeValue, float64(summary.Stopped))
	}
}
