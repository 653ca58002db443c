-- +goose Up
-- log is a log's name, and seq the event that recorded the sign-in.
CREATE TABLE lethe_sign_ins (
  id         TEXT PRIMARY KEY,
  log        TEXT NOT NULL,
  user_id    TEXT NOT NULL,
  provider   TEXT NOT NULL,
  role       TEXT NOT NULL,
  seq        INTEGER NOT NULL,
  verifier   BLOB NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
);
CREATE INDEX lethe_sign_ins_ends ON lethe_sign_ins (expires_at);
