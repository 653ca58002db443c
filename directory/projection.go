package directory

import (
	"cmp"
	"time"

	"github.com/lethe/lethe"
)

func projection() lethe.Projection {
	return lethe.Projection{
		Name: projectionName, OnDemand: true, Schema: schema, Personal: personal, Teardown: tearDown,
		Handlers: []lethe.Handler{
			on(userCreated, applyUserCreated), on(userChanged, applyUserChanged),
			on(userDisabled, applyUserDisabled), on(userEnabled, applyUserEnabled),
			on(provisioningSet, applyProvisioningSet), on(accountPresent, applyAccountPresent), on(accountAbsent, applyAccountAbsent),
			on(linkSet, applyLinkSet), on(linkRemoved, applyLinkRemoved),
			on(groupSet, applyGroupSet), on(groupDeleted, applyGroupDeleted),
			on(memberAdded, applyMemberAdded), on(memberRemoved, applyMemberRemoved),
			on(providerSet, applyProviderSet), on(providerRemoved, applyProviderRemoved),
			on(policySet, applyPolicySet), on(feedAcknowledged, applyFeedAcknowledged),
			on(userDeleted, applyUserDeleted),
			// After a restore, or from a program without the directory, these come with no teardown.
			{Action: "lethe.erasure_requested", Apply: applyErasureRequested},
			{Action: "lethe.erased", Apply: applyErased},
			{Action: "lethe.loss_acknowledged", Apply: applyErased},
			{Action: "lethe.withdrawn_again", Apply: applyWithdrawnAgain},
			{Action: "lethe.recovered", Apply: suspendPolicy},
		},
	}
}

// on leaves out an untyped event of the same action, which a program without the directory
// would accept from anyone.
func on[T any](eventType *lethe.Type[T], apply func(lethe.Tables, lethe.Typed[T]) error) lethe.Handler {
	typed := lethe.On(eventType, apply)
	return lethe.Handler{Action: typed.Action, Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		if event.DataVersion == 0 {
			return nil
		}
		return typed.Apply(tables, event)
	}}
}

func applyGroupSet(t lethe.Tables, e lethe.Typed[groupData]) error {
	g := e.Value
	return t.Exec(`INSERT INTO lethe_directory_groups VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9)
		ON CONFLICT (log, id) DO UPDATE SET name = $3, name_key = $4, outside_id = $6, role = $7, updated_at = $8, voucher = $9`,
		e.Log, g.Group, g.Name, Fold(g.Name), g.Provider, g.OutsideID, string(g.Role), e.RecordedAt.UnixMicro(), string(g.Voucher))
}

func applyGroupDeleted(t lethe.Tables, e lethe.Typed[groupData]) error {
	return dropGroup(t, e.StoredEvent, e.Value.Group)
}

func dropGroup(t lethe.Tables, e lethe.StoredEvent, group string) error {
	return cmp.Or(
		t.Exec(`DELETE FROM lethe_directory_members WHERE log = $1 AND group_id = $2`, e.Log, group),
		t.Exec(`DELETE FROM lethe_directory_groups WHERE log = $1 AND id = $2`, e.Log, group))
}

func applyMemberAdded(t lethe.Tables, e lethe.Typed[memberData]) error {
	return cmp.Or(
		t.Exec(`INSERT INTO lethe_directory_members SELECT log, $3, id, $4 FROM lethe_directory_users`+whereLive+` ON CONFLICT DO NOTHING`,
			e.Log, e.Subject, e.Value.Group, string(e.Value.Voucher)),
		touchGroup(t, e.StoredEvent, e.Value.Group))
}

func applyMemberRemoved(t lethe.Tables, e lethe.Typed[memberData]) error {
	return dropMember(t, e.StoredEvent, e.Subject, e.Value.Group)
}

func dropMember(t lethe.Tables, e lethe.StoredEvent, user, group string) error {
	return cmp.Or(
		t.Exec(`DELETE FROM lethe_directory_members WHERE log = $1 AND user_id = $2 AND group_id = $3`, e.Log, user, group),
		touchGroup(t, e, group))
}

func touchGroup(t lethe.Tables, e lethe.StoredEvent, group string) error {
	return t.Exec(`UPDATE lethe_directory_groups SET updated_at = $3 WHERE log = $1 AND id = $2`, e.Log, group, e.RecordedAt.UnixMicro())
}

func applyProviderSet(t lethe.Tables, e lethe.Typed[providerData]) error {
	p := e.Value
	return t.Exec(`INSERT INTO lethe_directory_providers VALUES ($1, $2, $3, $4, $5, $6, 0)
		ON CONFLICT (log, name) DO UPDATE SET settings = $3, secret = $4, seq = $5, voucher = $6, suspended = 0`,
		e.Log, p.Provider.Name, settingsOf(p.Provider), p.Secret, e.Seq, string(p.Voucher))
}

func applyProviderRemoved(t lethe.Tables, e lethe.Typed[providerName]) error {
	return dropProvider(t, e.StoredEvent, e.Value.Provider)
}

// dropProvider drops the links too: under another issuer, the same ids are other people.
func dropProvider(t lethe.Tables, e lethe.StoredEvent, name string) error {
	return cmp.Or(
		t.Exec(`DELETE FROM lethe_directory_links WHERE log = $1 AND provider = $2 AND kind = 'oidc'`, e.Log, name),
		t.Exec(`DELETE FROM lethe_directory_providers WHERE log = $1 AND name = $2`, e.Log, name))
}

func applyPolicySet(t lethe.Tables, e lethe.Typed[policyData]) error {
	return t.Exec(`INSERT INTO lethe_directory_policies VALUES ($1, $2) ON CONFLICT (log) DO UPDATE SET erase_disabled_after = $2`,
		e.Log, e.Value.EraseDisabledAfter*time.Second.Microseconds())
}

func applyFeedAcknowledged(t lethe.Tables, e lethe.Typed[acknowledgedData]) error {
	return t.Exec(`INSERT INTO lethe_directory_agents VALUES ($1, $2, $3, $4) ON CONFLICT (log, name) DO UPDATE SET seq = $3, acknowledged_at = $4`,
		e.Log, e.Value.Agent, e.Value.Cursor, e.RecordedAt.UnixMicro())
}
