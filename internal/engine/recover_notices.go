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
			// The backup has the key that was given up later, and so nothing is lost.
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
	if err := r.catchUpOrRebuild(ctx); err != nil {
		return err
	}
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

// adoptedOwners returns the owners of the values in the adopted events.
func (r *recovery) adoptedOwners(ctx context.Context) (map[string]bool, error) {
	owners := map[string]bool{}
	err := r.eachCandidate(ctx, &query.Query{}, r.head.Restored+1, r.adoptedThrough(), func(event *segment.Event) bool {
		for _, owner := range event.AppendOwners(nil) {
			if !owners[owner] {
				owners[strings.Clone(owner)] = true
			}
		}
		return true
	})
	return owners, err
}

// catchUpOrRebuild leaves a projection that fails for the doctor to report.
func (r *recovery) catchUpOrRebuild(ctx context.Context) error {
	followers, err := r.followers(ctx)
	if slices.ContainsFunc(followers, func(f follower) bool { return f.cursor.Seq < r.head.Expired }) {
		_, _ = r.Rebuild(ctx, model.RebuildOptions{})
	}
	_ = r.catchUpAll(ctx, true)
	return cmp.Or(err, ctx.Err())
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
	stands, released := map[string]bool{}, map[string]bool{}
	for _, row := range rows {
		stands[row.ID] = true
	}
	for i := range r.noticed {
		if event := &r.noticed[i]; event.Facts.Action == model.ActionHoldReleased {
			released[holdIDOf(event)] = true
		}
	}
	for i := 0; err == nil && i < len(r.noticed); i++ {
		event := &r.noticed[i]
		if event.Facts.Action != model.ActionHoldPlaced {
			continue
		}
		// One that was adopted has no row, but the history must show its release.
		switch id, wasAdopted := holdIDOf(event), r.head.Restored < event.Seq && event.Seq <= r.adoptedThrough(); {
		case released[id] && (stands[id] || wasAdopted):
			stands[id], err = false, t.releaseHold(ctx, id)
		case !released[id] && !stands[id]:
			var reason string
			if reason, err = t.reasonOf(ctx, event); err == nil {
				stands[id], r.Holds = true, r.Holds+1
				_, err = t.placeHold(ctx, id, targetsOf(event), reason)
			}
		}
	}
	return err
}

func (r *recovery) revokeAgain(ctx context.Context, t *logTx) error {
	for _, event := range r.noticed {
		if action := event.Facts.Action; action != model.ActionAccountRevoked && action != model.ActionAccountDeleted {
			continue
		}
		id := event.Facts.Targets[0].ID.Text
		revoked, err := t.tx.RevokeAccount(ctx, id, t.now.UnixMicro())
		if revoked {
			_, err = appendOwn(ctx, t, ownEvent[json.RawMessage]{Action: model.ActionAccountRevoked, Targets: []ownParty{{Type: "account", ID: id}}, Data: []byte("{}")})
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
	return t.eraseOrWait(ctx, &erasure{ownEvent: ownEvent[erasureData]{Action: model.ActionErased}}, subjects)
}
