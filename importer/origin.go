package importer

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// maxOriginQuery keeps a query well within its limit.
const maxOriginQuery = 4 << 10

// origin is where an exported event stood in its log.
type origin struct {
	id         string
	seq        int64
	recordedAt time.Time
	// redacted is the exported record, if it has erased values.
	redacted string
}

// ownEvents finds the exported events that came from the very log they are going to.
// The log's own check for duplicates compares content, and the content of these
// has changed: a value reads as erased, a time was added, or a CSV lost a type.
type ownEvents struct {
	log *lethe.Log
	// size is the log's when the first such event was met, and hasSize is then set.
	size    int64
	hasSize bool
	// origins are those of the batch, by their place in it.
	origins map[int]*origin
	found   int64
}

func (o *ownEvents) note(from *origin, place int) {
	if from == nil || from.id == "" || len(from.id) > maxOriginQuery {
		return
	}
	if o.origins == nil {
		o.origins = map[int]*origin{}
	}
	o.origins[place] = from
}

// remove returns the batch without the events that are the log's own.
func (o *ownEvents) remove(ctx context.Context, batch []lethe.Draft) ([]lethe.Draft, error) {
	if len(o.origins) == 0 {
		return batch, nil
	}
	defer clear(o.origins)
	if !o.hasSize {
		info, err := o.log.Info(ctx)
		if err != nil {
			return nil, err
		}
		o.size, o.hasSize = info.Events, true
	}
	recorded, err := o.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	for place, from := range o.origins {
		if at, found := recorded[from.seq]; found && at.Equal(from.recordedAt) {
			batch[place] = lethe.Draft{}
			o.found++
		}
	}
	return slices.DeleteFunc(batch, func(d lethe.Draft) bool { return d == lethe.Draft{} }), nil
}

var queryEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// lookUp returns, by sequence number, when the events with these ids were recorded.
func (o *ownEvents) lookUp(ctx context.Context) (map[int64]time.Time, error) {
	var queries []string
	for _, from := range o.origins {
		if from.seq > o.size {
			continue
		}
		quoted := `"` + queryEscapes.Replace(from.id) + `"`
		if last := len(queries) - 1; last < 0 || len(queries[last]) > maxOriginQuery {
			queries = append(queries, "id:"+quoted)
		} else {
			queries[last] += "," + quoted
		}
	}
	recorded := map[int64]time.Time{}
	for _, query := range queries {
		for stored, err := range o.log.Search(ctx, lethe.Query{Text: query}) {
			if err != nil {
				return nil, err
			}
			recorded[stored.Seq] = stored.RecordedAt
		}
	}
	return recorded, nil
}
