// Package ledger is what deliveries and their collector share: the tables, the digests
// and the names of the files. Nothing here removes a row.
package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/lethe/lethe/internal/appdb"
)

// Ledger is one set of tables. Their names are quoted.
type Ledger struct {
	Sources, Acknowledgements, Tombstones string
	key                                   [32]byte
}

// PostgreSQL cuts a name at 63 bytes.
const maxPrefix = 63 - len("_acknowledgements")

// New names the tables that start with a prefix.
func New(prefix string, key [32]byte) (*Ledger, error) {
	name, err := appdb.ParseName(prefix)
	switch {
	case err != nil:
		return nil, err
	case len(name.Table) > maxPrefix:
		return nil, fmt.Errorf("the tables' prefix is over %d bytes", maxPrefix)
	case key == [32]byte{}:
		return nil, errors.New("the key is not set")
	}
	table := func(suffix string) string { return appdb.Name{Schema: name.Schema, Table: name.Table + suffix}.SQL() }
	return &Ledger{table("_sources"), table("_acknowledgements"), table("_tombstones"), key}, nil
}

// Schema returns the statements that make the tables.
func (l *Ledger) Schema() []string {
	const acknowledgement = ` (
  mutation        text NOT NULL PRIMARY KEY,
  kind            text NOT NULL,
  digest          text NOT NULL,
  meaning         text NOT NULL,
  acknowledged_at bigint NOT NULL`
	const create = `CREATE TABLE IF NOT EXISTS `
	return []string{create + l.Sources + ` (
  mutation   text NOT NULL PRIMARY KEY,
  kind       text NOT NULL,
  secret_id  text NOT NULL,
  directory  text NOT NULL,
  parameters text NOT NULL,
  digest     text NOT NULL,
  issued_at  bigint NOT NULL,
  expires_at bigint NOT NULL
)`, create + l.Acknowledgements + acknowledgement + `
)`, create + l.Tombstones + acknowledgement + `,
  version         bigint NOT NULL,
  own_mutation    text NOT NULL,
  own_parameters  text NOT NULL,
  evidence        text NOT NULL,
  replay_seconds  bigint NOT NULL,
  audit_seconds   bigint NOT NULL,
  UNIQUE (own_mutation, mutation)
)`}
}

// Lock keeps every other change to the tables out until tx ends.
func (l *Ledger) Lock(ctx context.Context, tx appdb.Tx) error {
	postgres, err := appdb.IsPostgres(ctx, tx)
	if err != nil {
		return err
	}
	// Any write takes SQLite's lock, also one that changes nothing.
	statement := `UPDATE ` + l.Acknowledgements + ` SET kind = kind WHERE 0`
	if postgres {
		statement = `LOCK TABLE ` + l.Acknowledgements + ` IN SHARE ROW EXCLUSIVE MODE`
	}
	if _, err := tx.ExecContext(ctx, statement); err != nil {
		return fmt.Errorf("locking %s: %w", l.Acknowledgements, err)
	}
	return nil
}

// Digest is keyed, so that it tells nothing of a short secret or a path.
func (l *Ledger) Digest(purpose string, fields ...string) string {
	mac := hmac.New(sha256.New, l.key[:])
	for _, field := range append([]string{"lethe delivery v1", purpose}, fields...) {
		_, _ = fmt.Fprintf(mac, "%d:%s", len(field), field)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// Directory returns a directory's absolute path, and the digest that a source keeps of it.
func (l *Ledger) Directory(dir string) (path, digest string, err error) {
	if strings.TrimSpace(dir) == "" {
		return "", "", errors.New("no directory is named")
	}
	path, err = filepath.Abs(dir)
	return path, l.Digest("directory", path), err
}

// Stage is the end of a file's name, after the mutation.
type Stage string

// The names that a file has in turn.
const (
	Pending      Stage = ".pending.json"
	Ready        Stage = ".ready.json"
	Acknowledged Stage = ".acknowledged.json"
)

// Stages lists them.
var Stages = []Stage{Pending, Ready, Acknowledged}

// Of names the file of a mutation.
func (s Stage) Of(mutation string) string { return mutation + string(s) }
