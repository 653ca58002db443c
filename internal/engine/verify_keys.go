package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/record"
)

// checkErasures checks that the erasure events, the ledger and the archive's
// notices tell one story. Otherwise a fault could be passed off as an erasure, or
// an erasure be undone.
func (c *verification) checkErasures(ctx context.Context) error {
	for _, seq := range c.audit.Erasures {
		if seq <= c.expired {
			// The notice is all that is left of it.
			if notice, err := c.files.ErasureNotice(ctx, seq); err == nil {
				c.erasures[seq] = &notice
			}
		}
	}
	ledger, err := c.q.Ledger(ctx, c.number)
	if err != nil {
		return err
	}
	rows, err := c.q.Erasures(ctx, c.number)
	if err != nil {
		return err
	}
	listed, complete := map[int64][]string{}, map[int64]bool{}
	for _, entry := range ledger {
		listed[entry.Seq] = append(listed[entry.Seq], entry.Subject)
		if event := c.erasures[entry.Seq]; event == nil && !c.unread || event != nil && event.Cause != entry.Cause {
			c.audit.Fault(model.EventFault(c.firstSeen[entry.Subject], "the ledger lists subject %s as erased, and no erasure event does", entry.Subject))
		}
	}
	for _, row := range rows {
		complete[row.Seq], row.Complete = row.Complete, false
		if event := c.erasures[row.Seq]; event == nil && !c.unread || event != nil && row != erasureRow(event) {
			c.audit.Fault(model.EventFault(row.Seq, "the row of an erasure does not match it"))
		}
	}
	if err := c.checkLate(ctx, rows); err != nil {
		return err
	}
	for _, seq := range slices.Sorted(maps.Keys(c.erasures)) {
		c.audit.NoteErasure(c.erasures[seq])
		isComplete, hasRow := complete[seq]
		if !hasRow || !slices.Equal(listed[seq], c.erasures[seq].Subjects) {
			c.audit.Fault(model.EventFault(seq, "the ledger does not list exactly the subjects that this erasure names"))
		}
		if _, noticed := slices.BinarySearch(c.audit.Erasures, seq); isComplete && !noticed {
			// The notice may have come since the listing; reading it tells.
			if err := c.checkNotice(ctx, seq); err != nil {
				return err
			}
		}
	}
	for _, seq := range c.audit.Erasures {
		if err := c.checkNotice(ctx, seq); err != nil {
			return err
		}
	}
	return nil
}

func (c *verification) checkNotice(ctx context.Context, seq int64) error {
	notice, err := c.files.ErasureNotice(ctx, seq)
	if event := c.erasures[seq]; err == nil && (event == nil && !c.unread || event != nil && !slices.Equal(event.Subjects, notice.Subjects)) {
		err = model.FileFault(c.files.ErasureNoticeName(seq), "is of an erasure that the database does not have")
	}
	return c.audit.Note(err)
}

// checkSubjects checks every subject that has a key's row or is in an event.
func (c *verification) checkSubjects(ctx context.Context) error {
	if err := c.eachSubjectPage(ctx, func(subjects []string) error { return c.checkSubjectPage(ctx, subjects) }); err != nil {
		return err
	}
	if c.aliasSum != c.head.AliasSum && c.audit.Report().OK {
		c.audit.Fault(model.EventFault(0, "an alias was removed or added outside Lethe, which could hide a person from a search or an erasure"))
	}
	return c.checkSubjectsSeen(ctx) // those left have no row
}

// checkSubjectsSeen checks the subjects of the events so far that have not been checked.
func (c *verification) checkSubjectsSeen(ctx context.Context) error {
	for subjects := range slices.Chunk(slices.Sorted(maps.Keys(c.firstSeen)), maxPage) {
		if err := c.checkSubjectPage(ctx, subjects); err != nil {
			return err
		}
	}
	return nil
}

func (c *verification) checkSubjectPage(ctx context.Context, subjects []string) error {
	keys, err := c.subjectKeys(ctx, subjects)
	if err != nil {
		return err
	}
	aliases, err := c.q.AliasesOf(ctx, c.aliasLog, subjects)
	if err != nil {
		return err
	}
	fault := func(subject, format string) { c.audit.Fault(model.EventFault(c.firstSeen[subject], format, subject)) }
	findable := map[string]bool{}
	c.aliasSum += c.newTagger().aliasSum(aliases...)
	damage := make([]error, len(aliases))
	_ = parallel.Chunks(len(aliases), func(start, end int) error {
		for i := start; i < end; i++ {
			if key := keys[aliases[i].Subject].Key; key != nil {
				_, damage[i] = c.openAlias(aliases[i], key)
			}
		}
		return nil
	})
	for i, row := range aliases {
		if damage[i] != nil {
			fault(row.Subject, "an alias of subject %s was changed, which could hide it from a search or an erasure")
		}
		findable[row.Subject] = findable[row.Subject] || row.Own
	}
	var erased []string
	for _, subject := range subjects {
		switch state := keys[subject]; {
		case state.Erased:
			erased = append(erased, subject)
		case state.Err != nil:
			fault(subject, "the key of subject %s does not unwrap")
		case state.Key == nil:
			fault(subject, "the key of subject %s is lost: it is missing, and nobody erased it")
		case !findable[subject] && !record.IsDated(subject):
			fault(subject, "the alias of subject %s is missing, which hides it from a search or an erasure")
		}
	}
	back, err := c.resurrected(ctx, erased)
	if err != nil {
		return err
	}
	for _, subject := range back {
		fault(subject, "subject %s was erased, and its key is back, or an alias")
	}
	for _, subject := range subjects {
		delete(c.firstSeen, subject)
	}
	return nil
}
