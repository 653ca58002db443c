-- +goose Up
-- log is a log's id, and secret names the key that wraps the URL and vouches for the settings.
-- sent is the cursor. holder is the sender that has the destination, until held_until.
-- mac, in hexadecimal, vouches for the columns from secret to retry_at.
CREATE TABLE lethe_destinations (
  id           TEXT PRIMARY KEY,
  log          TEXT NOT NULL,
  name         TEXT NOT NULL,
  kind         TEXT NOT NULL,
  origin       TEXT NOT NULL,
  settings     TEXT NOT NULL,
  secret       TEXT NOT NULL,
  state        TEXT NOT NULL,
  sent         INTEGER NOT NULL,
  confirmed    INTEGER NOT NULL,
  missed       INTEGER NOT NULL DEFAULT 0,
  disclosed_at INTEGER NOT NULL DEFAULT 0,
  delivered_at INTEGER NOT NULL DEFAULT 0,
  failures     INTEGER NOT NULL DEFAULT 0,
  failure      TEXT NOT NULL DEFAULT '',
  failed_at    INTEGER NOT NULL DEFAULT 0,
  retry_at     INTEGER NOT NULL DEFAULT 0,
  holder       TEXT NOT NULL DEFAULT '',
  held_until   INTEGER NOT NULL DEFAULT 0,
  mac          TEXT NOT NULL DEFAULT '',
  UNIQUE (log, name)
);
