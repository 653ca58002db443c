-- +goose Up
-- log is a log's name. That of the store's own log stands for all.
-- mac vouches for what never changes, and access_mac for verifier and revoked_at.
CREATE TABLE lethe_accounts (
  id         text COLLATE "C" PRIMARY KEY,
  log        text COLLATE "C" NOT NULL,
  name       text NOT NULL,
  role       text NOT NULL,
  verifier   bytea NOT NULL,
  created_at bigint NOT NULL,
  expires_at bigint NOT NULL,
  revoked_at bigint NOT NULL,
  mac        bytea NOT NULL,
  access_mac bytea NOT NULL
);
CREATE INDEX lethe_accounts_logs ON lethe_accounts (log, id);

CREATE TABLE lethe_answers (
  log        integer NOT NULL,
  request    bytea NOT NULL,
  digest     bytea NOT NULL,
  answer     text NOT NULL,
  created_at bigint NOT NULL,
  PRIMARY KEY (log, request)
);
CREATE INDEX lethe_answers_ages ON lethe_answers (created_at);

CREATE TABLE lethe_upkeep (
  log         integer PRIMARY KEY,
  verified    bigint NOT NULL,
  verified_at bigint NOT NULL,
  fault       text NOT NULL,
  old_from    bigint NOT NULL
);
