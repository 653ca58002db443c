-- +goose Up
-- log is a log's name. That of the store's own log stands for all.
-- mac vouches for what never changes, and access_mac for verifier and revoked_at.
CREATE TABLE lethe_accounts (
  id         TEXT PRIMARY KEY,
  log        TEXT NOT NULL,
  name       TEXT NOT NULL,
  role       TEXT NOT NULL,
  verifier   BLOB NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  revoked_at INTEGER NOT NULL,
  mac        BLOB NOT NULL,
  access_mac BLOB NOT NULL
);
CREATE INDEX lethe_accounts_logs ON lethe_accounts (log, id);

CREATE TABLE lethe_answers (
  log        INTEGER NOT NULL,
  request    BLOB NOT NULL,
  digest     BLOB NOT NULL,
  answer     TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (log, request)
);
CREATE INDEX lethe_answers_ages ON lethe_answers (created_at);

CREATE TABLE lethe_upkeep (
  log         INTEGER PRIMARY KEY,
  verified    INTEGER NOT NULL,
  verified_at INTEGER NOT NULL,
  fault       TEXT NOT NULL,
  old_from    INTEGER NOT NULL
);
