package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// The body is text, which is cheaper than jsonb.
const plainTable = `
	CREATE TABLE events (
		seq    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		time   timestamptz NOT NULL,
		actor  text NOT NULL,
		action text NOT NULL,
		body   text NOT NULL
	);`

const plainIndexes = `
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
		if _, err := conns[0].Exec(ctx, plainTable+plainIndexes); err != nil {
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
		return t.checkRows(ctx)
	}
	return side{name: fmt.Sprintf("INSERT x%d, PostgreSQL", writers), postgres: true, run: run}
}

// plainCopy sends every row in one binary COPY, to a table with only its primary key.
func plainCopy() side {
	return side{name: "COPY, PostgreSQL", postgres: true, run: func(ctx context.Context, t *trial) error {
		conn, err := pgx.Connect(ctx, t.Database)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, plainTable); err != nil {
			return err
		}
		events, err := openEvents(t.Input)
		if err != nil {
			return err
		}
		defer events.Close()
		var buffer [lineBytes]byte
		var seq int64
		rows := pgx.CopyFromFunc(func() ([]any, error) {
			event, err := events.next(&buffer)
			if event == nil {
				return nil, err
			}
			at, err := timeOf(event)
			seq++
			return []any{seq, at, actorOf(event), actionOf(event), event}, err
		})
		err = t.measure(t.Events, func() error {
			_, err := conn.CopyFrom(ctx, pgx.Identifier{"events"}, []string{"seq", "time", "actor", "action", "body"}, rows)
			return err
		})
		if err != nil {
			return err
		}
		return t.checkRows(ctx)
	}}
}

func (t *trial) checkRows(ctx context.Context) error {
	rows, err := queryValue[int64](ctx, t.Database, fmt.Sprint(`SELECT count(*) FROM events WHERE octet_length(body) = `, eventBytes))
	return errors.Join(err, checkCount("whole rows", rows, t.Events))
}
