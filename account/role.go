package account

import (
	"fmt"
	"slices"
)

// Role says what an account may do.
type Role string

// The roles. Each of Auditor and Privacy includes the one before it.
const (
	// Writer appends.
	Writer Role = "writer"
	// Reader searches, with people shown as pseudonyms.
	Reader Role = "reader"
	// Auditor also sees personal values and proofs.
	Auditor Role = "auditor"
	// Privacy also erases.
	Privacy Role = "privacy"
	// SCIM provisions users and groups.
	SCIM Role = "scim"
	// Agent follows the accounts that users should have on other systems.
	Agent Role = "agent"
	// Admin does all.
	Admin Role = "admin"
)

// Roles lists the roles.
func Roles() []Role { return []Role{Writer, Reader, Auditor, Privacy, SCIM, Admin, Agent} }

// Check refuses a role that is not one of [Roles].
func (r Role) Check() error {
	if !slices.Contains(Roles(), r) {
		return invalid(fmt.Sprintf("the role must be one of %v", Roles()))
	}
	return nil
}

// Includes reports whether r may do all that another role may.
func (r Role) Includes(other Role) bool {
	switch r {
	case Admin:
		return true
	case Privacy:
		return other == Privacy || Auditor.Includes(other)
	case Auditor:
		return other == Auditor || other == Reader
	}
	return r == other
}
