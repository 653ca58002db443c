-- +goose Up
-- log is a log's id, and secret names the key that wraps the URL and vouches for the settings.
-- sent is the cursor. holder is the sender that has the destination, until held_until.
-- mac, in hexadecimal, vouches for the columns from secret to retry_at.
CREATE TABLE lethe_destinations (
  id           text COLLATE "C" PRIMARY KEY,
  log          text COLLATE "C" NOT NULL,
  name         text COLLATE "C" NOT NULL,
  kind         text NOT NULL,
  origin       text NOT NULL,
  settings     text NOT NULL,
  secret       text NOT NULL,
  state        text NOT NULL,
  sent         bigint NOT NULL,
  confirmed    bigint NOT NULL,
  missed       bigint NOT NULL DEFAULT 0,
  disclosed_at bigint NOT NULL DEFAULT 0,
  delivered_at bigint NOT NULL DEFAULT 0,
  failures     bigint NOT NULL DEFAULT 0,
  failure      text NOT NULL DEFAULT '',
  failed_at    bigint NOT NULL DEFAULT 0,
  retry_at     bigint NOT NULL DEFAULT 0,
  holder       text NOT NULL DEFAULT '',
  held_until   bigint NOT NULL DEFAULT 0,
  mac          text NOT NULL DEFAULT '',
  UNIQUE (log, name)
);
