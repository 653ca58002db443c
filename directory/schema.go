package directory

import "github.com/lethe/lethe"

// Times are microseconds, with 0 for none. A column named seq or *_seq is an event's number,
// and one named *_key is its neighbour after Fold.
//
// An index for look-ups starts with what is looked up. PostgreSQL takes a log that its statistics
// have not seen for one row, and would then scan it through any index that starts with the log.
// So those are partial, and a list asks for one with inOrder.
const schema = `
CREATE TABLE lethe_directory_users (
  log TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL,
  name TEXT NOT NULL, email TEXT NOT NULL, email_key TEXT NOT NULL, login TEXT NOT NULL, login_key TEXT NOT NULL,
  provisioning INTEGER NOT NULL, account_name TEXT NOT NULL, ssh_keys TEXT NOT NULL, account_due INTEGER NOT NULL,
  disabled_by TEXT NOT NULL, disabled_seq BIGINT NOT NULL,
  created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, disabled_at BIGINT NOT NULL, deleted_at BIGINT NOT NULL, erased_at BIGINT NOT NULL,
  email_voucher TEXT NOT NULL, login_voucher TEXT NOT NULL,
  PRIMARY KEY (id, log));
CREATE INDEX lethe_directory_users_order ON lethe_directory_users (log, id) WHERE created_at <> 0;
CREATE INDEX lethe_directory_users_emails ON lethe_directory_users (email_key, log);
CREATE INDEX lethe_directory_users_logins ON lethe_directory_users (login_key, log);
CREATE INDEX lethe_directory_users_accounts ON lethe_directory_users (account_name, log) WHERE provisioning = 1;
CREATE INDEX lethe_directory_users_due ON lethe_directory_users (log) WHERE account_due = 1;
CREATE INDEX lethe_directory_users_disabled ON lethe_directory_users (log, disabled_at) WHERE state = 'disabled';

CREATE TABLE lethe_directory_links (
  log TEXT NOT NULL, provider TEXT NOT NULL, kind TEXT NOT NULL, user_id TEXT NOT NULL,
  outside_id TEXT NOT NULL, name TEXT NOT NULL, email TEXT NOT NULL, login TEXT NOT NULL, login_key TEXT NOT NULL, attributes TEXT NOT NULL,
  seq BIGINT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, voucher TEXT NOT NULL,
  PRIMARY KEY (user_id, log, provider, kind));
CREATE INDEX lethe_directory_links_order ON lethe_directory_links (log, provider, kind, user_id) WHERE created_at <> 0;
CREATE INDEX lethe_directory_links_ids ON lethe_directory_links (outside_id, log, provider, kind, user_id);
CREATE INDEX lethe_directory_links_logins ON lethe_directory_links (login_key, log, provider, kind, user_id);

CREATE TABLE lethe_directory_groups (
  log TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, name_key TEXT NOT NULL,
  provider TEXT NOT NULL, outside_id TEXT NOT NULL, role TEXT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, voucher TEXT NOT NULL,
  PRIMARY KEY (id, log));
CREATE INDEX lethe_directory_groups_order ON lethe_directory_groups (log, id) WHERE created_at <> 0;
CREATE INDEX lethe_directory_groups_names ON lethe_directory_groups (name_key, log, provider, id);

CREATE TABLE lethe_directory_members (
  log TEXT NOT NULL, group_id TEXT NOT NULL, user_id TEXT NOT NULL, voucher TEXT NOT NULL,
  PRIMARY KEY (group_id, log, user_id));
CREATE INDEX lethe_directory_members_users ON lethe_directory_members (user_id, log, group_id);

CREATE TABLE lethe_directory_accounts (
  log TEXT NOT NULL, user_id TEXT NOT NULL, name TEXT NOT NULL, ssh_keys TEXT NOT NULL,
  PRIMARY KEY (user_id, log));

CREATE TABLE lethe_directory_feed (
  log TEXT NOT NULL, user_id TEXT NOT NULL, seq BIGINT NOT NULL,
  PRIMARY KEY (user_id, log));
CREATE INDEX lethe_directory_feed_order ON lethe_directory_feed (log, seq);

CREATE TABLE lethe_directory_agents (
  log TEXT NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL, acknowledged_at BIGINT NOT NULL,
  PRIMARY KEY (log, name));

CREATE TABLE lethe_directory_providers (
  log TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, secret TEXT NOT NULL, seq BIGINT NOT NULL, voucher TEXT NOT NULL, suspended INTEGER NOT NULL,
  PRIMARY KEY (log, name));

CREATE TABLE lethe_directory_policies (
  log TEXT NOT NULL PRIMARY KEY, erase_disabled_after BIGINT NOT NULL);
`

// inOrder is true of every row of a table, by its name in the query.
func inOrder(table string) string { return ` AND ` + table + `.created_at <> 0` }

var personal = []lethe.PersonalColumns{
	{Table: "lethe_directory_users", Subject: "id", Columns: []string{"name", "email", "email_key", "login", "login_key", "account_name", "ssh_keys", "email_voucher", "login_voucher"}},
	{Table: "lethe_directory_links", Subject: "user_id", Columns: []string{"outside_id", "name", "email", "login", "login_key", "attributes", "voucher"}},
	{Table: "lethe_directory_accounts", Subject: "user_id", Columns: []string{"name", "ssh_keys"}},
}
