package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
)

// Every step here compares the database with the archive's notices and does what is
// missing, so that a recovery that stopped can run them again.

// adoptedThrough is the last event of the history that the recovery went on from.
func (r *recovery) adoptedThrough() int64 { return r.files.Earlier[r.epoch-2].Next.Size }

// applyAdoptedErasures does what the erasure events that came back from the archive say.
func (r *recovery) applyAdoptedErasures(ctx context.Context) error {
	notices, err := r.files.ErasureNotices(ctx)
	if err != nil {
		return err
	}
	for _, notice := range notices {
		if notice.Seq <= r.head.Restored || notice.Seq > r.adoptedThrough() {
			continue
		}
		err := r.change(ctx, func(t *logTx) error {
			if row, err := t.q.Erasure(ctx, t.number, notice.Seq); row != nil || err != nil {
				return err
			}
			subjects, err := t.subjectsByID(ctx, notice.Subjects)
			if err != nil {
				return err
			}
			if notice.Cause == segment.CauseErasure {
				r.Erased += len(subjects)
			}
			return t.end(ctx, &notice, subjects)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// endSubjects erases again those whose erasure was lost, and gives up the keys that were
// made after the backup.
func (r *recovery) endSubjects(ctx context.Context) error {
	adopted, err := r.adoptedOwners(ctx)
	if err != nil {
		return err
	}
	actions, action := map[string]string{}, map[string]string{}
	for name, cause := range segment.Causes {
		action[cause] = name
	}
	for _, notice := range r.erasures {
		for _, subject := range notice.Subjects {
			actions[subject] = action[notice.Cause]
		}
	}
	keys, err := r.subjectKeys(ctx, slices.AppendSeq(slices.Collect(maps.Keys(adopted)), maps.Keys(actions)))
	if err != nil {
		return err
	}
	keyless, keyed := map[string][]string{}, map[string][]string{}
	for _, subject := range slices.Sorted(maps.Keys(keys)) {
		switch state, again := keys[subject], actions[subject]; {
		case state.Erased || subject == record.LogOwner:
		case state.Key == nil && state.Err == nil && adopted[subject]:
			again = cmp.Or(again, model.ActionLossAcknowledged)
			keyless[again] = append(keyless[again], subject)
		case again == model.ActionLossAcknowledged && state.Key != nil:
			// They were said to be gone, and a request to erase them was answered so.
			keyed[model.ActionErased] = append(keyed[model.ActionErased], subject)
		case again != "" && (state.Key != nil || state.Err != nil):
			keyed[again] = append(keyed[again], subject)
		}
	}
	r.LostKeys += len(keyless[model.ActionLossAcknowledged])
	r.Erased += len(keyless[model.ActionErased]) + len(keyed[model.ActionErased])
	// Projections cannot catch up while a key is missing, and teardowns need them to have.
	if err := r.endEach(ctx, keyless); err != nil {
		return err
	}
	r.catchUpOrRebuild(ctx)
	return r.endEach(ctx, keyed)
}

func (r *recovery) endEach(ctx context.Context, byAction map[string][]string) error {
	for _, action := range slices.Sorted(maps.Keys(byAction)) {
		if err := r.change(ctx, func(t *logTx) error { return t.endByID(ctx, action, byAction[action]) }); err != nil {
			return err
		}
	}
	return nil
}

// adoptedOwners returns the subjects and keys that are named by the adopted events, by the
// snapshot that stands in for expired ones, and by the holds that are to be placed again.
func (r *recovery) adoptedOwners(ctx context.Context) (map[string]bool, error) {
	owners := map[string]bool{}
	add := func(named []string) {
		for _, owner := range named {
			if !owners[owner] {
				owners[strings.Clone(owner)] = true
			}
		}
	}
	addEvent := func(event *segment.Event) bool {
		add(event.AppendOwners(slices.Clip(event.Facts.Subjects)))
		return true
	}
	for _, hold := range r.standingHolds() {
		addEvent(hold)
	}
	manifest, err := r.newestSnapshot(ctx)
	if err == nil && manifest != nil && r.head.Expired > r.head.Restored {
		err = r.files.ReadSnapshot(ctx, manifest.Snapshot, func(line string) error {
			row, err := record.Parse(line)
			if err == nil {
				add(row.AppendOwners(nil))
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return owners, r.eachCandidate(ctx, &query.Query{}, r.head.Restored+1, r.adoptedThrough(), addEvent)
}

// standingHolds returns, by id, the first event of each hold that no notice releases.
func (r *recovery) standingHolds() map[string]*segment.Event {
	holds := map[string]*segment.Event{}
	for i, event := range slices.Backward(r.noticed) {
		if event.Facts.Action == model.ActionHoldPlaced {
			holds[holdIDOf(&event)] = &r.noticed[i]
		}
	}
	for _, event := range r.noticed {
		if event.Facts.Action == model.ActionHoldReleased {
			delete(holds, holdIDOf(&event))
		}
	}
	return holds
}

// restoreStanding brings back the policy, the holds, the revocations and the erasures that wait.
func (r *recovery) restoreStanding(ctx context.Context) error {
	policy := r.policy()
	err := r.change(ctx, func(t *logTx) error {
		if policy != t.head.retention() {
			if err := t.setRetention(ctx, policy); err != nil {
				return err
			}
		}
		if err := r.restoreHolds(ctx, t); err != nil {
			return err
		}
		if err := r.withdrawAgain(ctx, t); err != nil {
			return err
		}
		return r.revokeAgain(ctx, t)
	})
	for i := 0; err == nil && i < len(r.noticed); i++ {
		if event := &r.noticed[i]; event.Facts.Action == model.ActionErasureRequested {
			err = r.change(ctx, func(t *logTx) error { return t.requestAgain(ctx, event) })
		}
	}
	return err
}

func (r *recovery) restoreHolds(ctx context.Context, t *logTx) error {
	rows, err := t.q.Holds(ctx, t.number)
	if err != nil {
		return err
	}
	history, err := t.holdsOfHistory(ctx)
	if err != nil {
		return err
	}
	hasRow, standing := map[string]bool{}, r.standingHolds()
	for _, row := range rows {
		hasRow[row.ID] = true
	}
	for i := 0; err == nil && i < len(r.noticed); i++ {
		event := &r.noticed[i]
		switch id := holdIDOf(event); {
		case event.Facts.Action == model.ActionHoldReleased && history[id] != nil:
			history[id], err = nil, t.releaseHold(ctx, id)
		case event.Facts.Action == model.ActionHoldReleased && hasRow[id]:
			err = t.deleteHold(ctx, id) // its release was adopted
		case standing[id] == event && !hasRow[id]:
			err = r.holdAgain(ctx, t, event)
		}
	}
	return err
}

// holdAgain holds the whole log if a subject's key is lost, because that person's events
// make a subject that nothing leads to when they are sent again.
func (r *recovery) holdAgain(ctx context.Context, t *logTx, placed *segment.Event) error {
	id, subjects := holdIDOf(placed), targetsOf(placed)
	reason, err := t.reasonOf(ctx, placed)
	if err != nil {
		return err
	}
	keys, err := t.subjectKeys(ctx, subjects)
	if err != nil {
		return err
	}
	if r.Holds++; slices.ContainsFunc(subjects, func(subject string) bool { return keys[subject].Key == nil }) {
		r.WidenedHolds, subjects = append(r.WidenedHolds, id), nil
		reason = "It was on a person whose key was lost in a restore. Hold them anew, and then release this."
	}
	_, err = t.placeHold(ctx, id, subjects, reason)
	return err
}

func (r *recovery) revokeAgain(ctx context.Context, t *logTx) error {
	for _, event := range r.noticed {
		id := endedAccount(&event)
		if id == "" {
			continue
		}
		revoked, err := t.tx.RevokeAccount(ctx, id, t.now.UnixMicro())
		if revoked {
			_, err = t.appendOwn(ctx, ownEvent[json.RawMessage]{Action: model.ActionAccountRevoked, Targets: []ownParty{{Type: "account", ID: id}}, Data: []byte("{}")})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// requestAgain asks for an erasure that was waiting. With no hold left, it runs.
func (t *logTx) requestAgain(ctx context.Context, request *segment.Event) error {
	subjects, err := t.subjectsByID(ctx, targetsOf(request))
	// One without a key was made after the backup.
	subjects = slices.DeleteFunc(subjects, func(s model.Subject) bool { return isErased(s) || s.State == model.SubjectLost })
	if err != nil || len(subjects) == 0 {
		return err
	}
	return t.eraseOrWait(ctx, &erasure{Action: model.ActionErased}, subjects)
}
