-- +goose Up
-- Streams are apart from events, so that their versions outlast pruning.
CREATE TABLE lethe_streams (
  log       INTEGER NOT NULL,
  name      TEXT NOT NULL,
  version   INTEGER NOT NULL,
  first_seq INTEGER NOT NULL,
  last_seq  INTEGER NOT NULL,
  PRIMARY KEY (log, name)
) WITHOUT ROWID;

CREATE TABLE lethe_inbox (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  log    INTEGER NOT NULL,
  sealed BLOB NOT NULL
);
CREATE INDEX lethe_inbox_logs ON lethe_inbox (log, number);

CREATE TABLE lethe_projections (
  name        TEXT PRIMARY KEY,
  version     INTEGER NOT NULL,
  declaration TEXT NOT NULL
);

CREATE TABLE lethe_cursors (
  log        INTEGER NOT NULL,
  projection TEXT NOT NULL,
  seq        INTEGER NOT NULL,
  stalled    INTEGER NOT NULL,
  distrusted INTEGER NOT NULL,
  since      INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (log, projection)
) WITHOUT ROWID;

CREATE TABLE lethe_subscriptions (
  log  INTEGER NOT NULL,
  name TEXT NOT NULL,
  seq  INTEGER NOT NULL,
  mac  BLOB NOT NULL,
  PRIMARY KEY (log, name)
) WITHOUT ROWID;
