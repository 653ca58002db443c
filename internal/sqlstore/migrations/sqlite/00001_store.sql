-- docs/format.md describes these tables. Times are microseconds since 1970.

-- +goose Up
CREATE TABLE lethe_store (
  one           INTEGER PRIMARY KEY CHECK (one = 1),
  id            TEXT NOT NULL,
  key_check     BLOB NOT NULL,
  archive_bound INTEGER NOT NULL,
  next_check    BLOB,
  key_location  TEXT NOT NULL DEFAULT ''
);

CREATE TABLE lethe_logs (
  number     INTEGER PRIMARY KEY AUTOINCREMENT CHECK (number BETWEEN 1 AND 8388607),
  name       TEXT NOT NULL UNIQUE,
  id         TEXT NOT NULL UNIQUE,
  created_at INTEGER NOT NULL
);

CREATE TABLE lethe_heads (
  log          INTEGER PRIMARY KEY,
  epoch        INTEGER NOT NULL,
  size         INTEGER NOT NULL,
  frontier     BLOB NOT NULL,
  token        INTEGER NOT NULL,
  latest_time  INTEGER NOT NULL,
  pruned       INTEGER NOT NULL,
  prune_intent INTEGER NOT NULL,
  keep_seconds INTEGER NOT NULL,
  late_seconds INTEGER NOT NULL,
  alias_sum    INTEGER NOT NULL,
  next_sum     INTEGER NOT NULL,
  alias_era    INTEGER NOT NULL,
  archive_keep INTEGER NOT NULL,
  context_keep INTEGER NOT NULL,
  expired      INTEGER NOT NULL,
  phase        INTEGER NOT NULL,
  restored     INTEGER NOT NULL,
  hold_sum     INTEGER NOT NULL,
  mac          BLOB NOT NULL,
  key_changes  INTEGER NOT NULL DEFAULT 0
);

-- place is log * 2^40 + seq. As the rowid, it saves an index.
CREATE TABLE lethe_events (
  place          INTEGER PRIMARY KEY,
  log            INTEGER NOT NULL,
  seq            INTEGER NOT NULL,
  event_time     INTEGER NOT NULL,
  id_hash        INTEGER NOT NULL,
  party_hash     INTEGER NOT NULL,
  prunes_through INTEGER,
  tag            INTEGER NOT NULL,
  terms          BLOB NOT NULL,
  record         TEXT NOT NULL
);
CREATE INDEX lethe_events_identity ON lethe_events (log, event_time, id_hash, party_hash);
CREATE INDEX lethe_events_prunes ON lethe_events (place) WHERE prunes_through IS NOT NULL;

CREATE TABLE lethe_nodes (
  log  INTEGER NOT NULL,
  node INTEGER NOT NULL,
  hash BLOB NOT NULL,
  PRIMARY KEY (log, node)
) WITHOUT ROWID;

CREATE TABLE lethe_blocks (
  log     INTEGER NOT NULL,
  part    INTEGER NOT NULL,
  block   INTEGER NOT NULL,
  content BLOB NOT NULL,
  PRIMARY KEY (log, part, block)
);

-- Rows are only added at the end, and a key is destroyed by writing zeros over
-- it. SQLite then never moves a row, which could leave a copy of it behind.
CREATE TABLE lethe_keys (
  number  INTEGER PRIMARY KEY,
  log     INTEGER NOT NULL,
  purpose TEXT NOT NULL,
  subject TEXT NOT NULL,
  wrapped BLOB NOT NULL,
  UNIQUE (log, purpose, subject)
);

-- However a key is changed, every process stops trusting the keys it has cached.
-- +goose StatementBegin
CREATE TRIGGER lethe_keys_changed AFTER UPDATE ON lethe_keys
BEGIN
  UPDATE lethe_heads SET key_changes = key_changes + 1 WHERE log = OLD.log;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER lethe_keys_deleted AFTER DELETE ON lethe_keys
BEGIN
  UPDATE lethe_heads SET key_changes = key_changes + 1 WHERE log = OLD.log;
END;
-- +goose StatementEnd

-- A rotation builds a log's aliases anew under minus its number, and the next one back.
CREATE TABLE lethe_aliases (
  log     INTEGER NOT NULL,
  subject TEXT NOT NULL,
  hash    TEXT NOT NULL,
  kind    TEXT NOT NULL,
  source  TEXT NOT NULL,
  own     INTEGER NOT NULL,
  sealed  BLOB NOT NULL,
  PRIMARY KEY (log, subject, hash, kind, source)
);
CREATE INDEX lethe_aliases_lookup ON lethe_aliases (log, hash, own);

CREATE TABLE lethe_erasures (
  log        INTEGER NOT NULL,
  seq        INTEGER NOT NULL,
  erased_at  INTEGER NOT NULL,
  late_until INTEGER NOT NULL,
  complete   INTEGER NOT NULL,
  PRIMARY KEY (log, seq)
) WITHOUT ROWID;
CREATE INDEX lethe_erasures_pending ON lethe_erasures (log, seq) WHERE complete = 0;

CREATE TABLE lethe_ledger (
  log     INTEGER NOT NULL,
  subject TEXT NOT NULL,
  cause   TEXT NOT NULL,
  seq     INTEGER NOT NULL,
  PRIMARY KEY (log, subject)
) WITHOUT ROWID;
CREATE INDEX lethe_ledger_events ON lethe_ledger (log, seq);

CREATE TABLE lethe_late (
  log        INTEGER NOT NULL,
  hash       TEXT NOT NULL,
  erased_at  INTEGER NOT NULL,
  late_until INTEGER NOT NULL,
  generation INTEGER NOT NULL,
  PRIMARY KEY (log, hash)
) WITHOUT ROWID;

-- No log has the number 0, so a row here cannot outlive its transaction.
CREATE TABLE lethe_prune_guard (
  prune_place   INTEGER PRIMARY KEY,
  uncommittable INTEGER NOT NULL DEFAULT 0 REFERENCES lethe_logs (number) DEFERRABLE INITIALLY DEFERRED
);

-- +goose StatementBegin
CREATE TRIGGER lethe_prune_guard_first BEFORE INSERT ON lethe_prune_guard
WHEN EXISTS (SELECT 1 FROM lethe_events WHERE place = NEW.prune_place)
BEGIN
  SELECT RAISE(ABORT, 'lethe: the prune guard must be set before its prune event is appended');
END;
-- +goose StatementEnd

-- REPLACE deletes without running DELETE triggers, so it is stopped here.
-- +goose StatementBegin
CREATE TRIGGER lethe_events_no_replace BEFORE INSERT ON lethe_events
WHEN EXISTS (SELECT 1 FROM lethe_events WHERE place = NEW.place)
BEGIN
  SELECT RAISE(FAIL, 'lethe: events cannot be replaced');
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER lethe_events_no_update BEFORE UPDATE ON lethe_events
BEGIN
  SELECT RAISE(ABORT, 'lethe: events cannot be changed');
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER lethe_events_no_delete BEFORE DELETE ON lethe_events
WHEN OLD.prunes_through IS NOT NULL OR NOT EXISTS (
  SELECT 1 FROM lethe_prune_guard guard CROSS JOIN lethe_events prune
  WHERE prune.place = guard.prune_place AND prune.log = OLD.log AND prune.prunes_through >= OLD.seq)
BEGIN
  SELECT RAISE(ABORT, 'lethe: events are deleted only by a prune');
END;
-- +goose StatementEnd

-- The holds that stand. subject is empty for one on the log.
CREATE TABLE lethe_holds (
  log     INTEGER NOT NULL,
  id      TEXT NOT NULL,
  subject TEXT NOT NULL,
  seq     INTEGER NOT NULL,
  PRIMARY KEY (log, id, subject)
) WITHOUT ROWID;

-- The subjects whose erasure waits. seq is the request.
CREATE TABLE lethe_waiting (
  log     INTEGER NOT NULL,
  subject TEXT NOT NULL,
  seq     INTEGER NOT NULL,
  held    INTEGER NOT NULL,
  PRIMARY KEY (log, subject)
) WITHOUT ROWID;

-- The subjects that the erasure seq left, because they may be someone else's.
CREATE TABLE lethe_doubts (
  log      INTEGER NOT NULL,
  subject  TEXT NOT NULL,
  seq      INTEGER NOT NULL,
  noted_at INTEGER NOT NULL,
  PRIMARY KEY (log, subject)
) WITHOUT ROWID;

-- The events whose notice is not in the archive yet.
CREATE TABLE lethe_unsent (
  log INTEGER NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (log, seq)
) WITHOUT ROWID;

CREATE TABLE lethe_epochs (
  log   INTEGER NOT NULL,
  epoch INTEGER NOT NULL,
  note  TEXT NOT NULL,
  PRIMARY KEY (log, epoch)
) WITHOUT ROWID;
