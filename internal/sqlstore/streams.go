package sqlstore

import (
	"context"
	"database/sql/driver"
)

// Stream is a stream's row.
type Stream struct {
	Name    string
	Version int64
	// FirstSeq and LastSeq bound a search for its events.
	FirstSeq, LastSeq int64
}

const selectStreams = `SELECT name, version, first_seq, last_seq FROM lethe_streams WHERE log = $1 AND `

func streamTargets(s *Stream) []any { return []any{&s.Name, &s.Version, &s.FirstSeq, &s.LastSeq} }

// Streams returns those of some streams that have events.
func (q Queries) Streams(ctx context.Context, log LogNumber, names []string) ([]Stream, error) {
	return q.streams(log, names).all(ctx, q)
}

func (q Queries) streams(log LogNumber, names []string) selection[Stream] {
	return selection[Stream]{streamTargets, q.dialect.among(selectStreams, "name", "text"), []any{int64(log), q.dialect.texts(names)}}
}

// StreamsAfter returns a page of the log's streams, by name.
func (q Queries) StreamsAfter(ctx context.Context, log LogNumber, name string) ([]Stream, error) {
	return q.collect(ctx, streamTargets, selectStreams+`name > $2 ORDER BY name LIMIT 2048`, int64(log), name)
}

var streamsTable = table{name: "lethe_streams", columns: []string{"log", "name", "version", "first_seq", "last_seq"},
	onConflict: "(log, name) DO UPDATE SET version = excluded.version, last_seq = excluded.last_seq"}

// SaveStreams stores distinct streams.
func (tx *Tx) SaveStreams(ctx context.Context, log LogNumber, streams []*Stream) error {
	return tx.insert(ctx, streamsTable, len(streams), func(i int, row []driver.Value) {
		row[0], row[1], row[2], row[3], row[4] = int64(log), streams[i].Name, streams[i].Version, streams[i].FirstSeq, streams[i].LastSeq
	})
}
