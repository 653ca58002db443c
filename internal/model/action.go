package model

import "strings"

// OwnPrefix starts the actions of Lethe's own events. Callers cannot use it.
const OwnPrefix = "lethe."

// The actions of Lethe's own events.
const (
	ActionErased           = OwnPrefix + "erased"
	ActionPruned           = OwnPrefix + "pruned"
	ActionRetentionSet     = OwnPrefix + "retention_set"
	ActionLossAcknowledged = OwnPrefix + "loss_acknowledged"
	// ActionErasureRequested is an erasure that has to wait.
	ActionErasureRequested = OwnPrefix + "erasure_requested"
	ActionHoldPlaced       = OwnPrefix + "hold_placed"
	ActionHoldReleased     = OwnPrefix + "hold_released"
	// ActionExpired ends a start of the archive, and ActionKeysExpired keys that nothing needs.
	ActionExpired     = OwnPrefix + "expired"
	ActionKeysExpired = OwnPrefix + "keys_expired"
	// Each of these two is the first event of an epoch.
	ActionRecovered  = OwnPrefix + "recovered"
	ActionKeyChanged = OwnPrefix + "signing_key_changed"
	// ActionDestroyed ends a log, and ActionRowsRemoved lets its rows pass the prune guard.
	ActionDestroyed   = OwnPrefix + "destroyed"
	ActionRowsRemoved = OwnPrefix + "rows_removed"
	// These two are activities of the package account.
	ActionAccountRevoked = OwnPrefix + "account.revoked"
	ActionAccountDeleted = OwnPrefix + "account.deleted"
	// ActionAccessWithdrawn is an activity of the package directory. A recovery that has lost
	// one appends its data as ActionWithdrawnAgain.
	ActionAccessWithdrawn = OwnPrefix + "access.withdrawn"
	ActionWithdrawnAgain  = OwnPrefix + "withdrawn_again"
)

// IsNoticed reports an action whose record is copied to the archive at once, because a
// restore must not undo it.
func IsNoticed(action string) bool {
	switch action {
	case ActionRetentionSet, ActionErasureRequested, ActionHoldPlaced, ActionHoldReleased, ActionExpired, ActionDestroyed,
		ActionAccountRevoked, ActionAccountDeleted, ActionAccessWithdrawn, ActionWithdrawnAgain:
		return true
	}
	return false
}

// MatchesAction reports whether a handler's or listener's pattern takes an action.
func MatchesAction(pattern, action string) bool {
	if start, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
		return strings.HasPrefix(action, start)
	}
	return pattern == action
}
