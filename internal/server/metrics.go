package server

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/gate"
)

// metrics have no label for a log, an account or a person: routes and statuses are all
// that is bounded.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	appends  prometheus.Histogram

	up, checkpointAge, pruneLag, pendingErasures, failedVerifications prometheus.Gauge
	backgroundFailures, pruned                                        prometheus.Counter
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &metrics{
		registry: registry,
		requests: factory.NewCounterVec(prometheus.CounterOpts{Name: "lethe_http_requests_total", Help: "Requests answered."}, []string{"route", "status"}),
		appends: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "lethe_append_duration_seconds", Help: "Time from an append's request to its durable answer.", Buckets: prometheus.ExponentialBuckets(0.0005, 2, 15),
		}),
		up:                  gauge("lethe_database_up", "Whether the database answered for this scrape."),
		checkpointAge:       gauge("lethe_checkpoint_age_seconds", "Age of this replica's oldest write that no checkpoint in the archive covers."),
		pruneLag:            gauge("lethe_prune_lag_seconds", "How long the oldest event that waits for a prune has been old."),
		pendingErasures:     gauge("lethe_pending_erasures", "Erasures that have steps left to do."),
		failedVerifications: gauge("lethe_failed_verifications", "Logs in which the last check of new events found a fault."),
		backgroundFailures:  counter("lethe_background_failures_total", "Pieces of background work that failed."),
		pruned:              counter("lethe_pruned_events_total", "Events that background work moved to the archive."),
	}
}

func (m *metrics) observe(route *gate.Route, status int, took time.Duration) {
	m.requests.WithLabelValues(strings.TrimSpace(route.Method+" "+route.Path), strconv.Itoa(status)).Inc()
	if route.Lane == gate.Append && status == http.StatusOK {
		m.appends.Observe(took.Seconds())
	}
}

// statusTimeout keeps a silent database from taking the other metrics with it.
const statusTimeout = 3 * time.Second

func (m *metrics) handler(store *lethe.Store) gate.Handler {
	exposition := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	return func(call *gate.Call, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
		defer cancel()
		if status, err := store.Status(ctx); err != nil {
			m.up.Set(0)
		} else {
			m.up.Set(1)
			m.checkpointAge.Set(status.CheckpointAge.Seconds())
			m.pruneLag.Set(status.PruneLag.Seconds())
			m.pendingErasures.Set(float64(status.PendingErasures))
			m.failedVerifications.Set(float64(status.FailedVerifications))
		}
		exposition.ServeHTTP(call, r)
		return nil
	}
}
