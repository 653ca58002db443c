-- +goose Up
-- docs/delivery.md describes these tables. Digests are hexadecimal.
CREATE TABLE lethe_delivery_sources (
  mutation   text COLLATE "C" NOT NULL PRIMARY KEY,
  kind       text COLLATE "C" NOT NULL,
  secret_id  text COLLATE "C" NOT NULL,
  directory  text COLLATE "C" NOT NULL,
  parameters text COLLATE "C" NOT NULL,
  digest     text COLLATE "C" NOT NULL,
  issued_at  bigint NOT NULL,
  expires_at bigint NOT NULL
);

CREATE TABLE lethe_delivery_acknowledgements (
  mutation        text COLLATE "C" NOT NULL PRIMARY KEY,
  kind            text COLLATE "C" NOT NULL,
  digest          text COLLATE "C" NOT NULL,
  meaning         text COLLATE "C" NOT NULL,
  acknowledged_at bigint NOT NULL
);

CREATE TABLE lethe_delivery_tombstones (
  mutation        text COLLATE "C" NOT NULL PRIMARY KEY,
  kind            text COLLATE "C" NOT NULL,
  digest          text COLLATE "C" NOT NULL,
  meaning         text COLLATE "C" NOT NULL,
  acknowledged_at bigint NOT NULL,
  version         bigint NOT NULL,
  own_mutation    text COLLATE "C" NOT NULL,
  own_parameters  text COLLATE "C" NOT NULL,
  evidence        text COLLATE "C" NOT NULL,
  replay_seconds  bigint NOT NULL,
  audit_seconds   bigint NOT NULL,
  UNIQUE (own_mutation, mutation)
);

-- challenge is the mutation of the code that was spent, and is empty for version 1.
CREATE TABLE lethe_owner_versions (
  version   bigint PRIMARY KEY,
  mutation  text COLLATE "C" NOT NULL UNIQUE,
  challenge text COLLATE "C" NOT NULL UNIQUE,
  account   text COLLATE "C" NOT NULL UNIQUE,
  ended_at  bigint NOT NULL
);

-- An account's row may be deleted or swept, so a version keeps the time at which it was
-- revoked or deleted.
-- +goose StatementBegin
CREATE FUNCTION lethe_owner_ended() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
  ended bigint := extract(epoch FROM clock_timestamp()) * 1000000;
BEGIN
  IF TG_OP = 'UPDATE' THEN
    ended := NEW.revoked_at;
  ELSIF OLD.expires_at BETWEEN 1 AND ended THEN
    RETURN NULL;
  END IF;
  UPDATE lethe_owner_versions SET ended_at = ended WHERE account = OLD.id AND ended_at = 0;
  RETURN NULL;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION lethe_delivery_no_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION 'lethe: the % of deliveries cannot be changed', TG_ARGV[0];
END $$;
-- +goose StatementEnd

CREATE TRIGGER lethe_owner_ended AFTER UPDATE OF revoked_at OR DELETE ON lethe_accounts
  FOR EACH ROW EXECUTE FUNCTION lethe_owner_ended();
CREATE TRIGGER lethe_delivery_sources_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON lethe_delivery_sources
  FOR EACH STATEMENT EXECUTE FUNCTION lethe_delivery_no_change('sources');
ALTER TABLE lethe_delivery_sources ENABLE ALWAYS TRIGGER lethe_delivery_sources_no_change;
CREATE TRIGGER lethe_delivery_tombstones_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON lethe_delivery_tombstones
  FOR EACH STATEMENT EXECUTE FUNCTION lethe_delivery_no_change('tombstones');
ALTER TABLE lethe_delivery_tombstones ENABLE ALWAYS TRIGGER lethe_delivery_tombstones_no_change;
