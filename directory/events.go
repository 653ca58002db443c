package directory

import (
	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// No personal field is omitted when empty, so that an erased user replays the same
// whatever they had.

type profileData struct {
	User  string `json:"user"`
	Name  string `json:"name" pii:"true"`
	Email string `json:"email" pii:"email"`
	// Many providers' logins are addresses, by which their own logs name the person.
	Login string `json:"login" pii:"email"`
	// With the store's key, these would confirm a guess.
	EmailVoucher string `json:"email_voucher" pii:"true"`
	LoginVoucher string `json:"login_voucher" pii:"true"`
}

type userData struct {
	User string `json:"user"`
}

type disabledData struct {
	User string `json:"user"`
	// Provider is empty when an admin did it.
	Provider string `json:"provider,omitempty"`
}

type provisioningData struct {
	User        string   `json:"user"`
	On          bool     `json:"on"`
	AccountName string   `json:"account_name" pii:"true"`
	SSHKeys     []string `json:"ssh_keys" pii:"true"`
}

type accountData struct {
	User    string   `json:"user"`
	Name    string   `json:"name" pii:"true"`
	SSHKeys []string `json:"ssh_keys" pii:"true"`
}

type address struct {
	Value string `json:"value" pii:"email"`
}

type linkData struct {
	User        string    `json:"user"`
	Provider    string    `json:"provider"`
	Kind        LinkKind  `json:"kind"`
	OutsideID   string    `json:"outside_id" pii:"true"`
	Name        string    `json:"name" pii:"true"`
	Email       string    `json:"email" pii:"email"`
	Login       string    `json:"login" pii:"email"`
	OtherEmails []address `json:"other_emails"`
	Attributes  string    `json:"attributes" pii:"true"`
	// Voucher is empty for a SCIM link.
	Voucher string `json:"voucher" pii:"true"`
}

type userAtProvider struct {
	User     string `json:"user"`
	Provider string `json:"provider"`
}

type signInData struct {
	User     string       `json:"user"`
	Provider string       `json:"provider"`
	SignIn   string       `json:"sign_in"`
	Role     account.Role `json:"role,omitempty"`
}

type groupData struct {
	Group     string       `json:"group"`
	Name      string       `json:"name"`
	Provider  string       `json:"provider,omitempty"`
	OutsideID string       `json:"outside_id,omitempty"`
	Role      account.Role `json:"role,omitempty"`
	Voucher   voucher      `json:"voucher,omitempty"`
}

type memberData struct {
	Group   string  `json:"group"`
	User    string  `json:"user"`
	Voucher voucher `json:"voucher,omitempty"`
}

type providerData struct {
	Provider Provider `json:"provider"`
	// Secret is the id of the wrapped client secret.
	Secret  string  `json:"secret"`
	Voucher voucher `json:"voucher"`
}

type providerName struct {
	Provider string `json:"provider"`
}

type policyData struct {
	EraseDisabledAfter int64 `json:"erase_disabled_after_seconds"`
}

type acknowledgedData struct {
	Agent  string `json:"agent"`
	Cursor int64  `json:"cursor"`
}

var ofUser = lethe.OwnedBy("User")

var (
	userCreated     = lethe.MustRegister[profileData]("directory.user_created", ofUser)
	userChanged     = lethe.MustRegister[profileData]("directory.user_changed", ofUser)
	userDisabled    = lethe.MustRegister[disabledData]("directory.user_disabled", ofUser)
	userEnabled     = lethe.MustRegister[userData]("directory.user_enabled", ofUser)
	provisioningSet = lethe.MustRegister[provisioningData]("directory.provisioning_set", ofUser)
	accountPresent  = lethe.MustRegister[accountData]("directory.account_present", ofUser)
	linkSet         = lethe.MustRegister[linkData]("directory.link_set", ofUser)
	linkRemoved     = lethe.MustRegister[userAtProvider]("directory.link_removed", ofUser)
	signedIn        = lethe.MustRegister[signInData]("directory.signed_in", ofUser)
	signedOut       = lethe.MustRegister[signInData]("directory.signed_out", ofUser)
	memberAdded     = lethe.MustRegister[memberData]("directory.member_added", ofUser)
	memberRemoved   = lethe.MustRegister[memberData]("directory.member_removed", ofUser)

	// These two have no owner, so that they can be appended for a user whose key is lost or gone.
	accountAbsent = lethe.MustRegister[userData]("directory.account_absent")
	userDeleted   = lethe.MustRegister[userData]("directory.user_deleted")

	groupSet         = lethe.MustRegister[groupData]("directory.group_set")
	groupDeleted     = lethe.MustRegister[groupData]("directory.group_deleted")
	providerSet      = lethe.MustRegister[providerData]("directory.provider_set")
	providerRemoved  = lethe.MustRegister[providerName]("directory.provider_removed")
	policySet        = lethe.MustRegister[policyData]("directory.policy_set")
	feedAcknowledged = lethe.MustRegister[acknowledgedData]("directory.feed_acknowledged")
)
