package sqlstore

import "github.com/lethe/lethe/internal/model"

// OwnTables classifies the tables that the migrations make.
var OwnTables = map[string]model.Table{
	"lethe_events":        {Class: model.ClassEvents},
	"lethe_nodes":         {Class: model.ClassDerived},
	"lethe_blocks":        {Class: model.ClassDerived},
	"lethe_streams":       {Class: model.ClassDerived},
	"lethe_cursors":       {Class: model.ClassDerived},
	"lethe_ledger":        {Class: model.ClassDerived},
	"lethe_holds":         {Class: model.ClassDerived},
	"lethe_waiting":       {Class: model.ClassDerived},
	"lethe_epochs":        operational("the signed note with which each later epoch began"),
	"lethe_doubts":        operational("subjects that an erasure left for someone to decide about"),
	"lethe_unsent":        operational("events whose notice is not in the archive yet"),
	"lethe_keys":          operational("wrapped random keys: durable, and cannot be rebuilt, so they are backed up with the events"),
	"lethe_aliases":       operational("what leads to each subject: durable, and cannot be rebuilt"),
	"lethe_store":         operational("the store's id and its key"),
	"lethe_logs":          operational("the names and ids of logs, whose creation is no event"),
	"lethe_heads":         operational("each log's lock, token and authenticated state"),
	"lethe_erasures":      operational("which erasures still have steps to do after their commit"),
	"lethe_late":          operational("keyed hashes of erased aliases, until their late window ends"),
	"lethe_inbox":         operational("events of callers' transactions, until they are appended"),
	"lethe_projections":   operational("declarations, for processes that lack a projection's code"),
	"lethe_subscriptions": operational("how far each subscriber has come"),
	"lethe_accounts":      operational("key accounts, whose verifiers are in no event"),
	"lethe_admissions":    operational("when the last key accounts were made, whether or not they still exist"),
	"lethe_answers":       operational("the first answers to requests that may be repeated"),
	"lethe_sign_ins":      operational("users' sign-ins, whose verifiers are in no event"),
	"lethe_destinations":  operational("where each log is forwarded to, and how far that has come"),
	"lethe_upkeep":        operational("how far background work has verified each log, and when it must prune"),
	"lethe_prune_guard":   operational("empty outside the transaction of a prune"),
	migrationsTable:       operational("the version of these tables"),

	"lethe_delivery_sources":          operational("what each one-time secret was issued as, kept for ever so that none is made twice"),
	"lethe_delivery_acknowledgements": operational("which one-time secrets were received, until lethe-gc leaves a tombstone"),
	"lethe_delivery_tombstones":       operational("what lethe-gc left of acknowledgements, kept for ever"),
	"lethe_owner_versions":            operational("the versions of the owner credential, which outlast their accounts"),
}

func operational(reason string) model.Table {
	return model.Table{Class: model.ClassOperational, Reason: reason}
}
