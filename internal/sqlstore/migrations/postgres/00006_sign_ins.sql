-- +goose Up
-- log is a log's name, and seq the event that recorded the sign-in.
CREATE TABLE lethe_sign_ins (
  id         text COLLATE "C" PRIMARY KEY,
  log        text NOT NULL,
  user_id    text NOT NULL,
  provider   text NOT NULL,
  role       text NOT NULL,
  seq        bigint NOT NULL,
  verifier   bytea NOT NULL,
  created_at bigint NOT NULL,
  expires_at bigint NOT NULL
);
CREATE INDEX lethe_sign_ins_ends ON lethe_sign_ins (expires_at);
