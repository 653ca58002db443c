package query

import (
	"fmt"

	"github.com/lethe/lethe"
)

const touch = "UPDATE t SET at = " + "CURRENT_TIMESTAMP"

func broken(tables lethe.Tables, table string) {
	tables.Exec(touch)                                         // want `the clock: query.broken → SQL CURRENT_TIMESTAMP`
	tables.Exec("UPDATE t SET at = NOW ()")                    // want `SQL NOW \(\)`
	tables.Exec("UPDATE t SET at = datetime('now', '-1 day')") // want `SQL datetime\('now'`
	tables.Exec("UPDATE t SET at = strftime('%s', 'now')")     // want `SQL strftime`
	tables.Exec("UPDATE t SET at = unixepoch()")               // want `SQL unixepoch`
	tables.Exec("UPDATE t SET at = 'now'::timestamptz")        // want `SQL 'now'::timestamptz`
	tables.QueryRow("SELECT id FROM t ORDER BY random()")      // want `randomness: query.broken → SQL random\(\)`
	tables.Query(nil, "SELECT gen_random_uuid() FROM "+table)  // want `SQL gen_random_uuid`
	statement := fmt.Sprintf("UPDATE %s SET id = randomblob(8)", table)
	tables.Exec(statement) // want `SQL randomblob`
	run(tables, "UPDATE t SET at = clock_timestamp()")
}

func run(tables lethe.Tables, statement string) {
	tables.Exec(statement) // want `query.run → SQL clock_timestamp`
}

func mended(tables lethe.Tables, event lethe.StoredEvent) {
	tables.Exec("UPDATE t SET at = $1 -- not now()", event.RecordedAt)
	tables.Exec("UPDATE t SET at = datetime($1), day = strftime('%F', at) /* random() */", event.RecordedAt)
	tables.Exec(`UPDATE t SET due = 'now', note = 'it''s random()', "current_date" = known(1), current_time_zone = $1`, "now()")
}

var (
	_ = lethe.Projection{Schema: "CREATE TABLE t (at text DEFAULT CURRENT_TIMESTAMP)"} // want `Projection.Schema → SQL CURRENT_TIMESTAMP`
	_ = lethe.Projection{Schema: "CREATE TABLE t (at text NOT NULL)"}
)
