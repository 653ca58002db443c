package testdb_test

import (
	"bytes"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
)

func plant(t *testing.T, database, text string, blob []byte) {
	t.Helper()
	db := testdb.Open(t, database)
	create := "CREATE TABLE planted (text TEXT, blob BYTEA)"
	if !testdb.IsPostgres(database) {
		create = "PRAGMA journal_mode = WAL; " + create
	}
	if _, err := db.Exec(create); err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec("INSERT INTO planted VALUES ($1, $2)", text, blob); err != nil {
		t.Fatal(err)
	}
}

// Tests of sealing pass when a value is absent from the dump, so they mean
// nothing unless the dump shows a value that is present.
func TestDumpShowsTextAndBinaryValues(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		text, blob := "Ana Müller", []byte("\x00\xff\\\nana@example.org")
		plant(t, database, text, blob)
		dump := testdb.Dump(t, database)
		for _, value := range [][]byte{[]byte(text), blob} {
			if !bytes.Contains(dump, value) {
				t.Errorf("the dump lacks %q", value)
			}
		}
	})
}

func TestPostgresPlacesArePrivate(t *testing.T) {
	first, second := testdb.Postgres(t), testdb.Postgres(t)
	plant(t, first, "only in the first", nil)
	plant(t, second, "only in the second", nil)
	if bytes.Contains(testdb.Dump(t, second), []byte("only in the first")) {
		t.Error("one place's dump shows another's rows")
	}
}
