package sqlstore

import (
	"context"
	"database/sql/driver"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
)

// Key is a wrapped key. One that was destroyed is all zeros.
type Key struct {
	Purpose seal.Purpose
	// Subject is, for a key of the log, empty or the number of its generation.
	Subject string
	Wrapped []byte
}

const selectKeys = `SELECT purpose, subject, wrapped FROM lethe_keys WHERE log = $1 AND `

func keyTargets(k *Key) []any { return []any{&k.Purpose, &k.Subject, &k.Wrapped} }

// KeysTable is named for a scrub.
const KeysTable = "lethe_keys"

var keysTable = table{name: KeysTable, columns: []string{"log", "purpose", "subject", "wrapped"}}

// InsertKeys stores new keys.
func (tx *Tx) InsertKeys(ctx context.Context, log LogNumber, keys []Key) error {
	return tx.insertKeys(ctx, keysTable, log, keys)
}

// ReplaceKeys writes over keys that are stored.
func (tx *Tx) ReplaceKeys(ctx context.Context, log LogNumber, keys []Key) error {
	into := keysTable
	into.onConflict = "(log, purpose, subject) DO UPDATE SET wrapped = excluded.wrapped"
	return tx.insertKeys(ctx, into, log, keys)
}

func (tx *Tx) insertKeys(ctx context.Context, into table, log LogNumber, keys []Key) error {
	return tx.insert(ctx, into, len(keys), func(i int, row []driver.Value) {
		row[0], row[1], row[2], row[3] = int64(log), string(keys[i].Purpose), keys[i].Subject, keys[i].Wrapped
	})
}

// LogKeys returns the log's keys of some purposes.
func (q Queries) LogKeys(ctx context.Context, log LogNumber, purposes []string) ([]Key, error) {
	return q.collect(ctx, keyTargets, q.dialect.among(selectKeys, "purpose", "text"), int64(log), q.dialect.texts(purposes))
}

// KeysAfter returns a page of the log's keys, by purpose and subject.
func (q Queries) KeysAfter(ctx context.Context, log LogNumber, after Key) ([]Key, error) {
	return q.collect(ctx, keyTargets, selectKeys+`(purpose, subject) > ($2, $3) ORDER BY purpose, subject LIMIT 1024`,
		int64(log), string(after.Purpose), after.Subject)
}

// LiveKeysBetween returns the subject keys from one id to before another that are not destroyed.
func (q Queries) LiveKeysBetween(ctx context.Context, log LogNumber, from, before string) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT subject FROM lethe_keys WHERE log = $1 AND purpose = 'subject' AND subject >= $2 AND subject < $3
		AND wrapped <> `+q.dialect.zeros("wrapped")+` ORDER BY subject`, int64(log), from, before)
}

// SubjectKeys returns the keys that some subjects have.
func (q Queries) SubjectKeys(ctx context.Context, log LogNumber, subjects []string) ([]Key, error) {
	return q.collect(ctx, keyTargets, q.dialect.among(selectKeys+`purpose = 'subject' AND `, "subject", "text"), int64(log), q.dialect.texts(subjects))
}

// SubjectsAfter returns a page of the subjects that have a key's row or an alias, in order.
func (q Queries) SubjectsAfter(ctx context.Context, log, aliasLog LogNumber, subject string) ([]string, error) {
	return q.collect(ctx, column[string], `
		SELECT subject FROM (SELECT subject FROM lethe_keys WHERE log = $1 AND purpose = 'subject' AND subject > $2 ORDER BY subject LIMIT 2048) k
		UNION SELECT subject FROM (SELECT DISTINCT subject FROM lethe_aliases WHERE log = $3 AND subject > $2 ORDER BY subject LIMIT 2048) a
		ORDER BY subject LIMIT 2048`, int64(log), subject, int64(aliasLog))
}

// DestroyKeys writes zeros over the keys of one purpose that have some names.
func (tx *Tx) DestroyKeys(ctx context.Context, log LogNumber, purpose seal.Purpose, names []string) error {
	return tx.execEach(ctx, `UPDATE lethe_keys SET wrapped = `+tx.dialect.zeros("wrapped")+
		` WHERE log = $1 AND purpose = $3 AND subject = $2`, log, names, string(purpose))
}

// NamedKey returns the key of a purpose that has a name, or nil.
func (q Queries) NamedKey(ctx context.Context, log LogNumber, purpose seal.Purpose, name string) (*Key, error) {
	return q.first(ctx, keyTargets, selectKeys+`purpose = $2 AND subject = $3`, int64(log), string(purpose), name)
}

// DestroySubjects writes zeros over the subjects' keys, and deletes their aliases and
// whatever waited for that.
func (tx *Tx) DestroySubjects(ctx context.Context, log LogNumber, subjects []string) error {
	if err := tx.DestroyKeys(ctx, log, seal.PurposeSubject, subjects); err != nil {
		return err
	}
	if err := tx.execEach(ctx, `DELETE FROM lethe_aliases WHERE log = $1 AND subject = $2`, -log, subjects); err != nil {
		return err
	}
	for _, table := range []string{"lethe_aliases", "lethe_waiting", "lethe_doubts"} {
		if err := tx.execEach(ctx, `DELETE FROM `+table+` WHERE log = $1 AND subject = $2`, log, subjects); err != nil {
			return err
		}
	}
	return nil
}

// Alias is an alias's row.
type Alias struct {
	Subject string
	// Hash is from [seal.LookupHash].
	Hash   string
	Kind   model.AliasKind
	Source string
	// Own marks the alias that the subject is the subject of. The others only point to it.
	Own    bool
	Sealed []byte
}

const selectAliases = `SELECT subject, hash, kind, source, own, sealed FROM lethe_aliases WHERE log = $1 AND `

func aliasTargets(a *Alias) []any {
	return []any{&a.Subject, &a.Hash, &a.Kind, &a.Source, flagTarget{&a.Own}, &a.Sealed}
}

var aliasesTable = table{name: "lethe_aliases",
	columns: []string{"log", "subject", "hash", "kind", "source", "own", "sealed"}}

// InsertAliases stores new aliases.
func (tx *Tx) InsertAliases(ctx context.Context, log LogNumber, aliases []Alias) error {
	return tx.insert(ctx, aliasesTable, len(aliases), func(i int, row []driver.Value) {
		alias := &aliases[i]
		row[0], row[1], row[2], row[3] = int64(log), alias.Subject, alias.Hash, string(alias.Kind)
		row[4], row[5], row[6] = alias.Source, flag(alias.Own), alias.Sealed
	})
}

// OwnAliases returns the own aliases with some hashes, from all sources.
func (q Queries) OwnAliases(ctx context.Context, log LogNumber, hashes []string) ([]Alias, error) {
	return q.ownAliases(log, hashes).all(ctx, q)
}

func (q Queries) ownAliases(log LogNumber, hashes []string) selection[Alias] {
	return selection[Alias]{aliasTargets, q.dialect.among(selectAliases+`own = 1 AND `, "hash", "text"), []any{int64(log), q.dialect.texts(hashes)}}
}

// AliasesByHash returns up to limit aliases with some hashes, from all sources.
func (q Queries) AliasesByHash(ctx context.Context, log LogNumber, hashes []string, limit int) ([]Alias, error) {
	return q.collect(ctx, aliasTargets, q.dialect.among(selectAliases, "hash", "text")+` LIMIT $3`, int64(log), q.dialect.texts(hashes), int64(limit))
}

// AliasesAmong returns the aliases of some subjects that have one of some hashes.
func (q Queries) AliasesAmong(ctx context.Context, log LogNumber, subjects, hashes []string) ([]Alias, error) {
	// The expression keeps a planner from looking up every pair of the two lists.
	return q.collect(ctx, aliasTargets, q.dialect.among(selectAliases+q.dialect.in("hash || ''", "$3")+` AND `, "subject", "text"),
		int64(log), q.dialect.texts(subjects), q.dialect.texts(hashes))
}

// AliasesOf returns all aliases of some subjects.
func (q Queries) AliasesOf(ctx context.Context, log LogNumber, subjects []string) ([]Alias, error) {
	return q.collect(ctx, aliasTargets, q.dialect.among(selectAliases, "subject", "text"), int64(log), q.dialect.texts(subjects))
}

// DeleteSomeAliases deletes a page of aliases, and reports whether there were any.
func (tx *Tx) DeleteSomeAliases(ctx context.Context, log LogNumber) (bool, error) {
	last, err := tx.first(ctx, column[string],
		`SELECT subject FROM (SELECT subject FROM lethe_aliases WHERE log = $1 ORDER BY subject LIMIT 4096) page ORDER BY subject DESC LIMIT 1`, int64(log))
	if last == nil {
		return false, err
	}
	return true, tx.exec(ctx, `DELETE FROM lethe_aliases WHERE log = $1 AND subject <= $2`, int64(log), *last)
}
