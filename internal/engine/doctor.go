package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

const (
	maxListedSubjects = 100
	// A prune is overdue when an event has been old for longer than this.
	pruneGrace = 2 * model.Day
)

// checkup is one run of Doctor.
type checkup struct {
	*view
	health *model.Health
}

func (c *checkup) find(severity model.Severity, code, fix, format string, args ...any) *model.Finding {
	c.health.Findings = append(c.health.Findings, model.Finding{Severity: severity, Code: code, Message: fmt.Sprintf(format, args...), Fix: fix})
	return &c.health.Findings[len(c.health.Findings)-1]
}

// findSubjects makes a finding about some subjects, if there are any.
func (c *checkup) findSubjects(severity model.Severity, code, fix, what string, subjects []string) {
	if count := len(subjects); count > 0 {
		c.find(severity, code, fix, "%s: %d", what, count).Subjects = subjects[:min(count, maxListedSubjects)]
	}
}

// command returns a command line for this log.
func (c *checkup) command(words string) string {
	if c.name == "default" {
		return "lethe " + words
	}
	return "lethe --log " + c.name + " " + words
}

// note makes a finding of an error that says something about the log's health.
func (c *checkup) note(err error) error {
	switch {
	case errors.Is(err, model.ErrBehindArchive):
		c.find(model.SeverityCritical, "behind_archive", "restore a newer copy of the database if there is one, and then: lethe recover", "%v", err)
	case errors.Is(err, model.ErrDamaged):
		c.find(model.SeverityCritical, "damaged", c.command("verify"), "%v", err)
	default:
		return err
	}
	return nil
}

// Doctor reports the log's health.
func (l *Log) Doctor(ctx context.Context, options model.DoctorOptions) (model.Health, error) {
	c := &checkup{l.unread(), &model.Health{Log: l.name, CheckedAt: l.store.now().UTC(), Findings: []model.Finding{}}}
	if options.Repair {
		var err error
		// A log that is behind or damaged is not repaired, and the findings say so.
		if c.health.Repaired, err = l.repair(ctx); err != nil && !errors.Is(err, model.ErrBehindArchive) && !errors.Is(err, model.ErrDamaged) {
			return model.Health{}, err
		}
	}
	err := c.note(c.checkArchive(ctx))
	if err == nil {
		err = c.note(l.inspect(ctx, func(v *view, notices []segment.ErasureNotice) error {
			c.view = v
			keys := func(ctx context.Context) error { return c.checkKeys(ctx, notices) }
			late := func(ctx context.Context) error { return c.checkLate(ctx, notices) }
			for _, check := range []func(context.Context) error{
				c.checkFile, keys, late, c.checkRetention, c.checkExpiry, c.checkDeclarations, c.checkColumns, c.checkProjections,
				c.checkUnfinished, c.checkWaiting, c.checkUpkeep, c.checkSubscriptions, c.checkReplay,
			} {
				if err := c.note(check(ctx)); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	if err != nil {
		return model.Health{}, err
	}
	c.checkMasterKey()
	c.health.Add()
	return *c.health, nil
}

func (c *checkup) checkArchive(ctx context.Context) error {
	_ = c.load(func() (head, error) { return c.readHead(ctx, c.q) }) // for its epoch; a fault shows below
	newest, err := c.files.NewestCheckpoint(ctx)
	if err != nil {
		return err
	}
	if newest != nil {
		c.health.Checkpoint, c.health.CheckpointAt = newest.Size, newest.Stored.UTC()
	}
	v, _, err := c.readChecked(ctx)
	if err != nil || c.health.Checkpoint >= v.head.Size {
		return err
	}
	events, err := v.derive(ctx, []int64{c.health.Checkpoint + 1})
	if err == nil && c.health.CheckedAt.Sub(events[0].RecordedAt) > 5*checkpointInterval {
		c.find(model.SeverityWarning, "checkpoint_overdue", c.command("checkpoint"),
			"no checkpoint in the archive covers the events from %d on, so their loss would go unseen", events[0].Seq)
	}
	return err
}

// checkFile finds a damaged index, which would hide rows from an erasure or a search for
// duplicates. It reads every log, so a store that is serving leaves it to `lethe doctor`.
func (c *checkup) checkFile(ctx context.Context) error {
	if !c.store.readOnly {
		return nil
	}
	sound, err := c.q.IsFileSound(ctx)
	if err == nil && !sound {
		c.find(model.SeverityCritical, "file_damaged", "restore a backup; SQLite's REINDEX is enough if only an index is damaged", "SQLite's own check of %s fails", c.store.db.SQLiteFile())
	}
	return err
}

func (c *checkup) checkKeys(ctx context.Context, notices []segment.ErasureNotice) error {
	survey, err := c.surveyKeys(ctx, notices)
	if err != nil {
		return err
	}
	restore := "restore the table lethe_keys from a backup and repeat any rebuild made without it, or give the keys up: " + c.command("subject acknowledge-loss SUBJECT…")
	for _, kind := range []struct {
		subjects        []string
		code, what, fix string
	}{
		{survey.lost, "key_lost", "live subjects whose key is missing", restore},
		{survey.damaged, "key_damaged", "live subjects whose key does not unwrap", restore},
		{survey.resurrected, "key_resurrected", "erased subjects whose key or alias is back", c.command("doctor --repair")},
	} {
		c.findSubjects(model.SeverityCritical, kind.code, kind.fix, kind.what, kind.subjects)
	}
	sum, err := c.sumAliases(ctx)
	if err == nil && sum != c.head.AliasSum && len(survey.resurrected) == 0 {
		c.find(model.SeverityCritical, "aliases_changed", "restore lethe_aliases and lethe_keys from a backup; "+c.command("verify")+" names any subject whose key went too",
			"aliases were removed or added outside Lethe, so an erasure could miss someone")
	}
	return err
}

func (c *checkup) checkRetention(ctx context.Context) error {
	health := c.health
	health.Events, health.Pruned, health.Keep = c.head.Size, c.head.Pruned, c.head.retention().Keep
	prunes, err := c.prunes(ctx)
	if err != nil {
		return err
	}
	if len(prunes) > 0 {
		events, err := c.derive(ctx, []int64{prunes[len(prunes)-1].Seq})
		if err != nil {
			return err
		}
		health.PrunedAt = events[0].RecordedAt
	}
	if c.head.Size == c.head.Pruned {
		return nil
	}
	events, err := c.derive(ctx, []int64{c.head.Pruned + 1})
	if err != nil {
		return err
	}
	first := events[0]
	health.OldestLive = first.Facts.AgesFrom(first.RecordedAt).UTC()
	// An old event may be behind Lethe's own, or be out of order.
	earliest, found, err := c.q.EarliestTime(ctx, c.number)
	if found && earliest.Before(health.OldestLive) {
		health.OldestLive = earliest
	}
	if health.Keep != 0 && err == nil {
		overdue, err := c.planSegment(ctx, first.Seq, min(health.Checkpoint-1, c.head.Size, first.Seq+firstPage), health.Keep+pruneGrace, health.CheckedAt)
		if len(overdue.events) > 0 {
			c.find(model.SeverityWarning, "prune_overdue", c.command("prune"), "events older than the period of %s are still in the database", health.Keep)
		}
		return err
	}
	return err
}

func (c *checkup) checkProjections(ctx context.Context) error {
	followers, err := c.followers(ctx)
	if err != nil {
		return err
	}
	holdsPlaintext := false
	for _, f := range followers {
		d, cursor := f.Declaration, f.cursor
		rebuild := "from the application that has the projection: " + c.command("rebuild "+d.Name)
		switch {
		case cursor.Stalled && cursor.Seq < c.head.Expired:
			c.find(model.SeverityCritical, "projection_needs_start", rebuild+" --after-expiry old-snapshot, or remaining",
				"version %d of projection %q has no rows, because the events up to %d have expired and no snapshot holds that version", d.Version, d.Name, c.head.Expired)
		case cursor.Stalled || cursor.Seq > c.head.Size:
			c.find(model.SeverityCritical, "projection_stalled", "mend the handler, and then "+rebuild,
				"projection %q has stopped after event %d of %d, because it failed on the next", d.Name, cursor.Seq, c.head.Size)
		case cursor.Seq < c.head.Size:
			c.find(model.SeverityCritical, "projection_behind", "from the application that has the projection: "+c.command("doctor --repair"),
				"projection %q has had %d of %d events", d.Name, cursor.Seq, c.head.Size)
		}
		for _, personal := range d.Personal {
			holdsPlaintext = true
			strangers, err := c.q.CountStrangers(ctx, c.number, personal, rowsOf(d, c.name))
			if err != nil {
				return err
			}
			if strangers > 0 {
				c.find(model.SeverityCritical, "projection_unerasable", "store the event's Subject in that column, and then "+rebuild,
					"rows that no erasure can find, because %s.%s is not a subject id: %d", personal.Table, personal.Subject, strangers)
			}
		}
	}
	if holdsPlaintext {
		c.find(model.SeverityInfo, "encrypt_disk", "keep the database, its WAL and its backups on encrypted disks", "projections hold personal values in the clear")
	}
	return nil
}

func (c *checkup) checkUnfinished(ctx context.Context) error {
	pending, err := c.q.PendingErasures(ctx, c.number)
	if err != nil {
		return err
	}
	if len(pending) > 0 {
		c.find(model.SeverityWarning, "erasure_pending", c.command("doctor --repair"), "erasures whose notice or scrubbing is still to do: %d", len(pending))
	}
	return c.checkInbox(ctx)
}

func (c *checkup) checkMasterKey() {
	database := c.store.db.SQLiteFile()
	if database == "" || c.store.masterPath == "" {
		return
	}
	key, err := filepath.EvalSymlinks(c.store.masterPath)
	if err == nil {
		key, err = filepath.Abs(key)
	}
	if err == nil && filepath.Dir(key) == filepath.Dir(database) {
		c.find(model.SeverityWarning, "master_key_beside_database", "move the file elsewhere, and give its place with --master-key",
			"the master key is in the database's directory, so a backup of that directory can still read people who are erased later")
	}
}
