package evidence

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// reading is one pass over a bundle.
type reading struct {
	lines
	options model.VerifyOptions
	// visit, if set, is given each event before the end has proved it.
	visit func(model.StoredEvent) error

	header Header
	log    segment.Files
	state  tree.State
	tree   tree.Frontier
	// stops are the earlier states that the tree has yet to pass through, smallest first.
	stops  []stop
	report model.Report
	proved model.ProvedBundle
}

// VerifyBundle checks a bundle in one pass.
func VerifyBundle(ctx context.Context, in io.Reader, options model.VerifyOptions) (model.Report, error) {
	return conclude(read(ctx, in, options, nil))
}

var errStopped = errors.New("stopped")

// ReadBundle checks a whole bundle, and then yields its events while it checks it again.
func ReadBundle(ctx context.Context, in io.ReadSeeker, options model.VerifyOptions) iter.Seq2[model.StoredEvent, error] {
	return func(yield func(model.StoredEvent, error) bool) {
		start, err := in.Seek(0, io.SeekCurrent)
		if err == nil {
			_, err = read(ctx, in, options, nil)
		}
		if err == nil {
			_, err = in.Seek(start, io.SeekStart)
		}
		if options.Progress = nil; err == nil {
			_, err = read(ctx, in, options, func(event model.StoredEvent) error {
				if !yield(event, nil) {
					return errStopped
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(model.StoredEvent{}, err)
		}
	}
}

func read(ctx context.Context, in io.Reader, options model.VerifyOptions, visit func(model.StoredEvent) error) (model.Report, error) {
	r := &reading{in: bufio.NewReaderSize(in, 64<<10), options: options, visit: visit}
	digest := sha256.New()
	line, err := r.begin()
	var keys []record.Disclosure
	for err == nil {
		if digest.Write(line); r.number%1024 == 1 {
			if options.Progress.Report(r.tree.Size(), r.state.Size); ctx.Err() != nil {
				return model.Report{}, ctx.Err()
			}
		}
		if line, err = r.next(); err != nil {
			break
		}
		switch starts := func(text string) bool { return bytes.HasPrefix(line, []byte(text)) }; {
		case starts(recordStart):
			err, keys = r.addRecord(string(line[:len(line)-1]), keys), nil
		case keys != nil:
			err = r.faultf("is not the record that the keys before it are for")
		case starts(keysStart) && r.header.Disclosed:
			var parsed keysLine
			if json.Unmarshal(line, &parsed) != nil || len(parsed.Keys) == 0 {
				err = r.faultf("is not a list of keys")
			}
			keys = parsed.Keys
		case starts(subtreeStart):
			err = r.addSubtree(line)
		case starts(endStart):
			err = r.end(line, digest.Sum(nil))
			return r.report, err
		default:
			err = r.faultf("is of no kind that belongs there")
		}
	}
	return model.Report{}, err
}

func (r *reading) addRecord(line string, keys []record.Disclosure) error {
	seq := r.tree.Size() + 1
	parsed, err := segment.ParseRecord(line, r.log.Origin.LogID, seq)
	if err != nil || seq < r.header.First || seq > r.header.Last {
		return r.faultf("is not the record that belongs there, at event %d", seq)
	}
	opened := parsed.Sealed()
	if r.header.Disclosed {
		if opened, err = parsed.OpenDisclosed(keys); err != nil {
			return model.EventFault(seq, "its record does not open with the keys that the bundle discloses")
		}
	}
	event, err := opened.Decode()
	if err != nil || !json.Valid(event.JSON) {
		return model.EventFault(seq, "%v", record.ErrMalformed)
	}
	if r.report.Events++; r.proved.FirstHeld == 0 {
		r.proved.FirstHeld = seq
	}
	r.proved.LastHeld, event.Log = seq, r.header.Log
	r.tree.Append(tree.LeafHash(line), nil)
	if err := r.passStops(); err != nil || r.visit == nil {
		return err
	}
	return r.visit(event)
}

func (r *reading) addSubtree(line []byte) error {
	var subtree subtreeLine
	if json.Unmarshal(line, &subtree) != nil || len(subtree.Hash) != len(tree.Hash{}) ||
		!r.tree.AppendSubtree(subtree.Height, tree.Hash(subtree.Hash)) || r.tree.Size() > r.state.Size {
		return r.faultf("is not a subtree that fits there")
	}
	return r.passStops()
}

func (r *reading) end(line, digest []byte) error {
	if r.tree.State() != r.state {
		return faultf("the bundle's records and proofs do not lead to its checkpoint: one was changed, added or removed")
	}
	// No signature covers this line, so it may be written in one way only.
	var end endLine
	var note endNote
	err := json.Unmarshal(line, &end)
	canonical, _ := json.Marshal(end) // of a string
	if err != nil || !bytes.Equal(append(canonical, '\n'), line) || strings.Count(end.End, "\n") != 5 || r.log.Open([]byte(end.End), &note) != nil {
		return r.faultf("is not the log's signature")
	}
	if !bytes.Equal(note.SHA256, digest) {
		return faultf("the bundle was changed after it was signed")
	}
	switch r.header.Selection {
	case model.SelectionRange:
		if r.proved.Complete = r.report.Events == r.header.Last-r.header.First+1; !r.proved.Complete {
			return faultf("the bundle claims every event from %d to %d, and lacks some", r.header.First, r.header.Last)
		}
	case model.SelectionPeriod:
		r.proved.Complete = r.report.Events == r.proved.LastHeld-r.proved.FirstHeld+1
	}
	for _, cosigned := range r.report.Cosigned {
		if cosigned.Events < r.proved.LastHeld {
			return faultf("witness %s has cosigned %d events, and the bundle goes on to event %d", cosigned.Witness, cosigned.Events, r.proved.LastHeld)
		}
	}
	r.report.Bundle = &r.proved
	return r.checkEnd()
}
