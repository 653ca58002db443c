-- +goose Up
CREATE TABLE IF NOT EXISTS lethe_admissions (
  seq         bigint NOT NULL PRIMARY KEY,
  admitted_at bigint NOT NULL,
  UNIQUE (admitted_at, seq)
);

-- Events, unlike the accounts' rows, also count those that were deleted. A row's terms
-- hold its action, after a time of 8 bytes and the action's length.
INSERT INTO lethe_admissions (seq, admitted_at)
SELECT row_number() OVER (ORDER BY event_time), event_time FROM (
  SELECT e.event_time FROM lethe_logs l CROSS JOIN lethe_events e
  WHERE e.log = l.number AND e.event_time > (unixepoch() - 3600) * 1000000
    AND substr(e.terms, 9, 22) = CAST(char(21) || 'lethe.account.created' AS BLOB)
  ORDER BY e.event_time DESC LIMIT 100
) newest
WHERE NOT EXISTS (SELECT 1 FROM lethe_admissions);
