package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/sqlstore"
)

// Expectation is the version at which an append expects a stream.
type Expectation struct {
	Stream  string
	Version int64
}

// NoExpectation is met by any version.
var NoExpectation = Expectation{Version: model.AnyVersion}

// streamVersions are the streams that a transaction has looked up.
type streamVersions struct {
	byName  map[string]*streamVersion
	changed []*sqlstore.Stream
}

type streamVersion struct {
	sqlstore.Stream
	isChanged bool
}

func (s *streamVersions) version(name string) int64 {
	if stream := s.byName[name]; stream != nil {
		return stream.Version
	}
	return 0
}

// advance returns the version of a stream's next event, or 0 for no stream.
func (s *streamVersions) advance(name string, seq int64) int64 {
	if name == "" {
		return 0
	}
	stream := s.byName[name]
	if !stream.isChanged {
		stream.isChanged, s.changed = true, append(s.changed, &stream.Stream)
	}
	stream.Version++
	stream.FirstSeq, stream.LastSeq = cmp.Or(stream.FirstSeq, seq), seq
	return stream.Version
}

// unknown returns the streams of some batches that have not been looked up. They are
// at version 0 until learn says otherwise.
func (s *streamVersions) unknown(batches ...*batch) (names []string) {
	for _, b := range batches {
		for i := range b.events {
			if name := b.events[i].sealed.Facts.Stream; s.expect(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// expect reports whether a stream is still to be looked up.
func (s *streamVersions) expect(name string) bool {
	if name == "" || s.byName[name] != nil {
		return false
	}
	if s.byName == nil {
		s.byName = map[string]*streamVersion{}
	}
	s.byName[name] = &streamVersion{Name: name}
	return true
}

func (s *streamVersions) learn(rows []sqlstore.Stream) {
	for _, row := range rows {
		s.byName[row.Name].Stream = row
	}
}

// checkStreams refuses a batch whose stream has moved on, unless it is a retry of
// one that was stored.
func (t *logTx) checkStreams(ctx context.Context, b *batch) error {
	if names := t.streams.unknown(b); len(names) > 0 {
		rows, err := t.q.Streams(ctx, t.number, names)
		if err != nil {
			return err
		}
		t.streams.learn(rows)
	}
	actual := t.streams.version(b.expected.Stream)
	if b.expected.Version == model.AnyVersion || b.expected.Version == actual {
		return nil
	}
	for i := range b.events {
		if event := &b.events[i]; !event.duplicate && !t.unwritten.has(event) {
			return &model.ConflictError{Stream: b.expected.Stream, Expected: b.expected.Version, Actual: actual}
		}
	}
	return nil
}

// ReadStream yields a stream's events after a version.
func (l *Log) ReadStream(ctx context.Context, name string, after int64) iter.Seq2[model.StoredEvent, error] {
	return func(yield func(model.StoredEvent, error) bool) {
		if err := l.readStream(ctx, name, after, func(event model.StoredEvent) bool { return yield(event, nil) }); err != nil {
			yield(model.StoredEvent{}, err)
		}
	}
}

func (l *Log) readStream(ctx context.Context, name string, after int64, yield func(model.StoredEvent) bool) error {
	if err := l.drain(ctx); err != nil {
		return err
	}
	v, err := l.read(ctx)
	if err != nil {
		return err
	}
	rows, err := v.q.Streams(ctx, l.number, []string{strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", ""), "")})
	if err != nil || len(rows) == 0 || rows[0].Name != name || rows[0].Version <= after {
		return err
	}
	// A state built from a stream with a gap would be wrong, so a gap is an error.
	version, stopped := max(after, 0), false
	var damage error
	s := l.newSearch(query.Stream(name), model.Query{OldestFirst: true}, func(event model.StoredEvent, err error) bool {
		if damage = err; err == nil && event.StreamVersion == version+1 {
			version, stopped = version+1, !yield(event)
		}
		return err == nil && !stopped
	})
	s.position, s.last = rows[0].FirstSeq-1, rows[0].LastSeq
	if after > rows[0].Version/2 {
		// From its end, the place is found sooner, and perhaps without the archive.
		back := l.newSearch(query.Stream(name), model.Query{}, func(event model.StoredEvent, _ error) bool {
			s.position = event.Seq - 1
			return event.StreamVersion != after+1
		})
		if back.position = s.last + 1; back.run(ctx) != nil {
			s.position = rows[0].FirstSeq - 1
		}
	}
	if err := s.run(ctx); err != nil || damage != nil || stopped {
		return cmp.Or(err, damage)
	}
	if version != rows[0].Version && rows[0].FirstSeq <= s.head.Expired {
		return fmt.Errorf("version %d of stream %q: %w", version+1, name, s.errExpired())
	} else if version != rows[0].Version {
		return model.EventFault(0, "version %d of stream %q cannot be found", version+1, name)
	}
	return nil
}
