package testdb

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
)

const (
	adminVariable = "LETHE_TEST_POSTGRES"
	// schemaOption selects a schema in a way that both pgx and psql understand.
	schemaOption = "-csearch_path="
	adminTimeout = time.Minute
)

// IsPostgres tells a PostgreSQL URL from the path of a SQLite file.
func IsPostgres(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://")
}

// Postgres returns the URL of an empty schema, which is dropped when the test
// ends. Schemas share a database, and so its advisory locks and NOTIFY channels.
// Without a server the test fails: a skipped one would pass unnoticed.
func Postgres(t testing.TB) string {
	t.Helper()
	admin := os.Getenv(adminVariable)
	place, err := url.Parse(admin)
	if err != nil || !IsPostgres(admin) {
		t.Fatalf("this test needs a postgres:// URL in %s: run `make test`, or `scripts/with-postgres go test …`", adminVariable)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	administer(t, admin, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { administer(t, admin, "DROP SCHEMA IF EXISTS "+schema+" CASCADE") })

	query := place.Query()
	query.Set("options", schemaOption+schema)
	place.RawQuery = query.Encode()
	return place.String()
}

// administer has a context of its own, because the test's has ended by cleanup.
func administer(t testing.TB, admin, statement string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, admin)
	if err != nil {
		t.Fatalf("connect to %s: %v", adminVariable, err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

var dumpedBytea = regexp.MustCompile(`\\\\x(?:[0-9a-f]{2})+`)

func dumpPostgres(t testing.TB, database string) []byte {
	t.Helper()
	place, err := url.Parse(database)
	if err != nil {
		t.Fatalf("dump the test database: %v", err)
	}
	schema, ours := strings.CutPrefix(place.Query().Get("options"), schemaOption)
	if !ours {
		t.Fatal("only a URL from testdb.Postgres can be dumped")
	}
	var problem bytes.Buffer
	pgDump := exec.Command("pg_dump", "--schema", schema, "--encoding", "UTF8", "--dbname", database)
	pgDump.Stderr = &problem
	dump, err := pgDump.Output()
	if err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, &problem)
	}
	// pg_dump writes bytea in hex, where no search would find a leaked value.
	return dumpedBytea.ReplaceAllFunc(dump, func(value []byte) []byte {
		decoded, _ := hex.AppendDecode(nil, value[len(`\\x`):]) // the pattern admits only hex
		return decoded
	})
}
