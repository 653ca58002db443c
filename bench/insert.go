package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// The body is text, which is cheaper than jsonb.
const insertSchema = `
	CREATE TABLE events (
		seq    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		time   timestamptz NOT NULL,
		actor  text NOT NULL,
		action text NOT NULL,
		body   text NOT NULL
	);
	CREATE INDEX ON events (actor, time);
	CREATE INDEX ON events (action, time);
	CREATE INDEX ON events (time);`

// plainInsert gives each writer a connection, on which pgx prepares the statement once.
func plainInsert(writers int) side {
	run := func(ctx context.Context, t *trial) error {
		conns := make([]*pgx.Conn, writers)
		for i := range conns {
			conn, err := pgx.Connect(ctx, t.Database)
			if err != nil {
				return err
			}
			defer conn.Close(ctx)
			conns[i] = conn
		}
		if _, err := conns[0].Exec(ctx, insertSchema); err != nil {
			return err
		}
		err := t.measureWriters(ctx, writers, func(ctx context.Context, writer int, event []byte) error {
			at, err := timeOf(event)
			if err != nil {
				return err
			}
			_, err = conns[writer].Exec(ctx, `INSERT INTO events (time, actor, action, body) VALUES ($1, $2, $3, $4)`,
				at, actorOf(event), actionOf(event), string(event))
			return err
		})
		if err != nil {
			return err
		}
		rows, err := queryValue[int64](ctx, t.Database, `SELECT count(*) FROM events`)
		if err != nil {
			return err
		}
		return checkCount("inserted rows", rows, t.Events)
	}
	return side{name: fmt.Sprintf("INSERT x%d, PostgreSQL", writers), postgres: true, run: run}
}
