package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
)

func adminURL() string { return os.Getenv("LETHE_TEST_POSTGRES") }

func checkPostgres(ctx context.Context) error {
	if adminURL() == "" {
		return errors.New("LETHE_TEST_POSTGRES is not set: run `make bench`, which starts a server")
	}
	durable, err := queryValue[bool](ctx, adminURL(), `SELECT bool_and(setting <> 'off') FROM pg_settings
		WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes')`)
	if err == nil && !durable {
		return errors.New("the server in LETHE_TEST_POSTGRES is not durable: unset it and run `make bench`")
	}
	return err
}

func createDatabase(ctx context.Context) (name, database string, err error) {
	place, err := url.Parse(adminURL())
	if err != nil {
		return "", "", errors.New("LETHE_TEST_POSTGRES is not a URL")
	}
	name = "bench_" + strings.ToLower(rand.Text())
	place.Path = "/" + name
	return name, place.String(), administer(ctx, "CREATE DATABASE "+name)
}

// dropDatabase also forces a checkpoint, so each trial starts just after one.
func dropDatabase(ctx context.Context, name string) error {
	return administer(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
}

func tablesSize(ctx context.Context, database string) (int64, error) {
	return queryValue[int64](ctx, database,
		"SELECT coalesce(sum(pg_total_relation_size(relid)), 0)::bigint FROM pg_stat_user_tables")
}

func administer(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, adminURL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func queryValue[T bool | int64](ctx context.Context, database, query string) (value T, err error) {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return value, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, query).Scan(&value)
	return value, err
}
