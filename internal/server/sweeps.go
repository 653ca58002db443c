package server

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/sweep"
)

// The classes of Lethe's own sweeps.
const (
	classSecurity = "security"
	classAudit    = "audit"
)

// The jobs outside the registry that delete rows.
const (
	jobAdmission = "admission"
	jobInbox     = "inbox"
	jobErasure   = "erasure"
	jobNotices   = "notices"
	jobRelease   = "hold release"
	jobGC        = "lethe-gc"
)

// ownRules are for the operational tables whose rows end at a time of their own.
var ownRules = []struct {
	table  string
	endsAt []string
	period time.Duration
}{
	{"lethe_answers", []string{"created_at"}, lethe.OncePeriod},
	{"lethe_accounts", []string{"expires_at", "revoked_at"}, account.SweptAfter},
	{"lethe_doubts", []string{"noted_at"}, 365 * sweep.Day},
}

var handledTables = map[string]string{
	"lethe_admissions": jobAdmission,
	"lethe_inbox":      jobInbox,
	"lethe_aliases":    jobErasure,
	"lethe_waiting":    jobErasure,
	"lethe_unsent":     jobNotices,
	"lethe_holds":      jobRelease,

	"lethe_delivery_acknowledgements": jobGC,
}

var exemptTables = map[string]string{
	"lethe_ledger":   "it tells an erased key from a lost one, for ever",
	"lethe_erasures": "it goes with the ledger",
	"lethe_epochs":   "old checkpoints verify only with the keys that it names",
	"lethe_nodes":    "proofs about pruned events need them",
	"lethe_streams":  "a stream's version outlasts its events",

	"lethe_store":         "one row",
	"lethe_migrations":    "a row for each version",
	"lethe_logs":          "a row for each log",
	"lethe_heads":         "a row for each log",
	"lethe_upkeep":        "a row for each log",
	"lethe_projections":   "a row for each projection",
	"lethe_cursors":       "a row for each projection and log",
	"lethe_subscriptions": "a row for each subscription",
	"lethe_prune_guard":   "empty outside a transaction",

	"lethe_delivery_sources":    "without its source, a repeated mutation would make a second secret",
	"lethe_delivery_tombstones": "without its tombstone, a repeated mutation would deliver again",
	"lethe_owner_versions":      "the sources of the owner's credentials",
}

// sweeps is the registry of what becomes of each of Lethe's tables.
type sweeps struct {
	*sweep.Registry
	database *sweep.Database
}

// rule registers a table whose times are in microseconds.
func (s sweeps) rule(table string, endsAt []string, period time.Duration) error {
	return s.Register(s.database.Participant(sweep.Rule{Table: table, Class: classSecurity, EndsAt: endsAt, Unit: sweep.Microseconds}), period)
}

func (s *Server) newSweeps() (sweeps, error) {
	registry, err := sweep.New(sweep.Options{Now: s.store.Now})
	if err != nil {
		return sweeps{}, err
	}
	all := sweeps{registry, &sweep.Database{DB: s.store.DB(), Transact: func(ctx context.Context, work func(context.Context, sweep.Tx) error) error {
		return s.store.Transact(ctx, func(ctx context.Context, tx *sql.Conn) error { return work(ctx, tx) })
	}}}
	var failures []error
	for _, rule := range ownRules {
		failures = append(failures, all.rule(rule.table, rule.endsAt, rule.period))
	}
	failures = append(failures, s.sweepDirectory(all),
		all.Register(sweep.Participant{Class: classSecurity, Tables: []string{"lethe_late"}, Purge: s.expireLateHashes}, sweep.Varies),
		all.Register(sweep.Participant{Class: classAudit, Tables: []string{"lethe_keys"}, Purge: s.expireContexts}, sweep.Varies),
		// It is last, because a backlog may take the rest of the time.
		all.Register(sweep.Participant{Class: classAudit, Tables: []string{"lethe_events", "lethe_blocks"}, Purge: s.upkeepLogs}, sweep.Varies))
	for table, job := range handledTables {
		failures = append(failures, all.HandledBy(table, job))
	}
	for table, reason := range exemptTables {
		failures = append(failures, all.Exempt(table, reason))
	}
	return all, errors.Join(failures...)
}

func (s *Server) expireLateHashes(ctx context.Context, _ time.Time, _ int) (sweep.Purged, error) {
	deleted, err := engine.Of(s.store).ExpireLateHashes(ctx)
	return sweep.Purged{Deleted: deleted}, err
}

// expireContexts is the audit class's second period. A destroyed key's row stays, as zeros.
func (s *Server) expireContexts(ctx context.Context, _ time.Time, _ int) (purged sweep.Purged, err error) {
	names, err := s.store.DueForUpkeep(ctx)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		// The log's upkeep comes next, tries again, and reports what fails.
		if log, err := engine.Of(s.store).Log(ctx, names[i]); err == nil {
			days, _ := log.ExpireContext(ctx)
			if purged.Blanked += int64(days); days > 0 {
				s.logger.Info("expired", "log", names[i], "days", days)
			}
		}
	}
	return purged, err
}

// Coverage says what becomes of each of Lethe's tables, by the registry that the server runs.
// A projection's tables are the history's, and end as it does.
func (s *Server) Coverage(ctx context.Context) (sweep.Coverage, error) {
	tables, err := s.store.Tables(ctx)
	if err != nil {
		return nil, err
	}
	return s.sweeps.Check(ctx, s.sweeps.database, sweep.CheckOptions{
		Jobs: []string{jobAdmission, jobInbox, jobErasure, jobNotices, jobRelease, jobGC},
		Only: func(name string) bool {
			return strings.HasPrefix(name, "lethe_") && !slices.ContainsFunc(tables, func(t lethe.Table) bool { return t.Name == name && t.Projection != "" })
		},
	})
}
