package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
)

// checkErasures checks that the erasure events, the ledger and the archive's
// notices tell one story. Otherwise a fault could be passed off as an erasure, or
// an erasure be undone.
func (c *verification) checkErasures(ctx context.Context) error {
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
		if c.erasures[entry.Seq] == nil && !c.unread {
			c.audit.Fault(model.EventFault(c.firstSeen[entry.Subject], "the ledger lists subject %s as erased, and no erasure event does", entry.Subject))
		}
	}
	for _, row := range rows {
		complete[row.Seq] = row.Complete
	}
	for _, seq := range slices.Sorted(maps.Keys(c.erasures)) {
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
	for after := ""; ; {
		subjects, err := c.q.SubjectsAfter(ctx, c.number, after)
		if err != nil {
			return err
		}
		if len(subjects) == 0 {
			break
		}
		if err := c.checkSubjectPage(ctx, subjects); err != nil {
			return err
		}
		after = subjects[len(subjects)-1]
	}
	// Those left have no row.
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
	aliases, err := c.q.AliasesOf(ctx, c.number, subjects)
	if err != nil {
		return err
	}
	fault := func(subject, format string) { c.audit.Fault(model.EventFault(c.firstSeen[subject], format, subject)) }
	findable := map[string]bool{}
	for _, row := range aliases {
		if state := keys[row.Subject]; state.Erased {
			fault(row.Subject, "subject %s was erased, and has an alias again")
		} else if state.Key != nil {
			if _, err := c.openAlias(row, state.Key); err != nil {
				fault(row.Subject, "an alias of subject %s was changed, which could hide it from a search or an erasure")
			}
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
		case !findable[subject]:
			fault(subject, "the alias of subject %s is missing, which hides it from a search or an erasure")
		}
	}
	if len(erased) > 0 {
		stored, err := c.q.SubjectKeys(ctx, c.number, erased)
		if err != nil {
			return err
		}
		for _, key := range stored {
			if !seal.Destroyed(key.Wrapped) {
				fault(key.Subject, "subject %s was erased, and its key is back")
			}
		}
	}
	for _, subject := range subjects {
		delete(c.firstSeen, subject)
	}
	return nil
}
