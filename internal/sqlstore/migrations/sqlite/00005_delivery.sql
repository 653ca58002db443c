-- +goose Up
-- docs/delivery.md describes these tables. Digests are hexadecimal.
CREATE TABLE lethe_delivery_sources (
  mutation   TEXT NOT NULL PRIMARY KEY,
  kind       TEXT NOT NULL,
  secret_id  TEXT NOT NULL,
  directory  TEXT NOT NULL,
  parameters TEXT NOT NULL,
  digest     TEXT NOT NULL,
  issued_at  INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE lethe_delivery_acknowledgements (
  mutation        TEXT NOT NULL PRIMARY KEY,
  kind            TEXT NOT NULL,
  digest          TEXT NOT NULL,
  meaning         TEXT NOT NULL,
  acknowledged_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE lethe_delivery_tombstones (
  mutation        TEXT NOT NULL PRIMARY KEY,
  kind            TEXT NOT NULL,
  digest          TEXT NOT NULL,
  meaning         TEXT NOT NULL,
  acknowledged_at INTEGER NOT NULL,
  version         INTEGER NOT NULL,
  own_mutation    TEXT NOT NULL,
  own_parameters  TEXT NOT NULL,
  evidence        TEXT NOT NULL,
  replay_seconds  INTEGER NOT NULL,
  audit_seconds   INTEGER NOT NULL,
  UNIQUE (own_mutation, mutation)
) WITHOUT ROWID;

-- challenge is the mutation of the code that was spent, and is empty for version 1.
CREATE TABLE lethe_owner_versions (
  version   INTEGER PRIMARY KEY,
  mutation  TEXT NOT NULL UNIQUE,
  challenge TEXT NOT NULL UNIQUE,
  account   TEXT NOT NULL UNIQUE,
  ended_at  INTEGER NOT NULL
);

-- An account's row may be deleted or swept, so a version keeps the time at which it was
-- revoked or deleted.
-- +goose StatementBegin
CREATE TRIGGER lethe_owner_revoked AFTER UPDATE OF revoked_at ON lethe_accounts
BEGIN
  UPDATE lethe_owner_versions SET ended_at = NEW.revoked_at WHERE account = OLD.id AND ended_at = 0;
END;
CREATE TRIGGER lethe_owner_deleted AFTER DELETE ON lethe_accounts
WHEN OLD.expires_at = 0 OR OLD.expires_at > unixepoch() * 1000000
BEGIN
  UPDATE lethe_owner_versions SET ended_at = (unixepoch() + 1) * 1000000 WHERE account = OLD.id AND ended_at = 0;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER lethe_delivery_sources_no_update BEFORE UPDATE ON lethe_delivery_sources
BEGIN SELECT RAISE(ABORT, 'lethe: the sources of deliveries cannot be changed'); END;
CREATE TRIGGER lethe_delivery_sources_no_delete BEFORE DELETE ON lethe_delivery_sources
BEGIN SELECT RAISE(ABORT, 'lethe: the sources of deliveries cannot be changed'); END;
CREATE TRIGGER lethe_delivery_sources_no_replace BEFORE INSERT ON lethe_delivery_sources
WHEN EXISTS (SELECT 1 FROM lethe_delivery_sources WHERE mutation = NEW.mutation)
BEGIN SELECT RAISE(ABORT, 'lethe: the sources of deliveries cannot be changed'); END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER lethe_delivery_tombstones_no_update BEFORE UPDATE ON lethe_delivery_tombstones
BEGIN SELECT RAISE(ABORT, 'lethe: the tombstones of deliveries cannot be changed'); END;
CREATE TRIGGER lethe_delivery_tombstones_no_delete BEFORE DELETE ON lethe_delivery_tombstones
BEGIN SELECT RAISE(ABORT, 'lethe: the tombstones of deliveries cannot be changed'); END;
CREATE TRIGGER lethe_delivery_tombstones_no_replace BEFORE INSERT ON lethe_delivery_tombstones
WHEN EXISTS (SELECT 1 FROM lethe_delivery_tombstones WHERE mutation = NEW.mutation)
BEGIN SELECT RAISE(ABORT, 'lethe: the tombstones of deliveries cannot be changed'); END;
-- +goose StatementEnd
