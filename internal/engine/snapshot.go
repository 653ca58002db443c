package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
)

// snapshotsThrough is the last event of any snapshot so far. A prune under way has
// committed its intent before it makes one.
func (h *head) snapshotsThrough() int64 { return max(h.Pruned, h.PruneIntent) }

// newestSnapshot returns the manifest of the newest segment that has one, or nil.
func (v *view) newestSnapshot(ctx context.Context) (*segment.Manifest, error) {
	prunes, err := v.prunes(ctx)
	if err != nil {
		return nil, err
	}
	for _, prune := range slices.Backward(prunes) {
		if manifest, err := v.manifest(ctx, prune.Anchor); err != nil || manifest.Snapshot != nil {
			return manifest, err
		}
	}
	return nil, nil
}

// writeSnapshot stores the projections as they were after an event. It replays, and
// never copies the live tables, which are ahead and may have been damaged.
func (v *view) writeSnapshot(ctx context.Context, projectors []*projector, last int64) (*segment.Snapshot, error) {
	r, err := v.store.newReplay(ctx, projectors, nil)
	if err != nil {
		return nil, err
	}
	defer r.scratch.Close()
	if _, err := r.upTo(ctx, v, last, model.RebuildOptions{}); err != nil {
		return nil, fmt.Errorf("making a snapshot: %w", err)
	}
	snapshot := &segment.Snapshot{Projections: map[string]int{}}
	stamp := record.Stamp{LogID: v.id, Seq: last, RecordedAt: record.FormatTime(v.store.now())}
	snapshot.DataFile, err = v.files.WriteSnapshot(ctx, func(line func(string) error) error {
		for _, p := range projectors {
			snapshot.Projections[p.Name] = p.Version
			for _, table := range p.declaration.Tables {
				codec := p.declaration.Codec(table)
				err := inPages(r.scratch.Dump(ctx, table), func(rows [][]projection.Cell) error { return v.sealRows(ctx, codec, rows, stamp, line) })
				if err != nil {
					return fmt.Errorf("making the snapshot of table %s: %w", table.Name, err)
				}
			}
		}
		return nil
	})
	return snapshot, err
}

// inPages gives visit the items a few hundred at a time.
func inPages[T any](items iter.Seq2[T, error], visit func([]T) error) error {
	var page []T
	for item, err := range items {
		if err != nil {
			return err
		}
		if page = append(page, item); len(page) == 256 {
			if err := visit(page); err != nil {
				return err
			}
			page = page[:0]
		}
	}
	return visit(page)
}

func (v *view) sealRows(ctx context.Context, codec *projection.RowCodec, rows [][]projection.Cell, stamp record.Stamp, line func(string) error) error {
	drafts := make([]*draft.Draft, len(rows))
	var subjects []string
	for i, row := range rows {
		var owners []string
		drafts[i], owners = codec.Draft(row)
		subjects = append(subjects, owners...)
	}
	keys, err := v.subjectKeys(ctx, subjects)
	if err != nil {
		return err
	}
	sealer := record.Sealer{LogID: v.id, LogKey: v.keys.values}
	for _, d := range drafts {
		owners := make([]seal.Owner, len(d.People))
		for i, subject := range subjects[:len(owners)] {
			if state := keys[subject]; state.Key != nil && subject != record.LogOwner {
				owners[i] = seal.Owner{ID: subject, Key: state.Key}
			} else if !state.Erased {
				// What the column holds may be personal, so it is not shown.
				return errors.New("a subject column holds something that is not the id of a subject with a key")
			}
		}
		subjects = subjects[len(owners):]
		sealed, err := sealer.Seal(d, owners)
		if err == nil {
			err = line(sealed.Line(stamp))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// snapshotRow is a row of one table.
type snapshotRow struct {
	table projection.Table
	cells []projection.Cell
}

// restore loads the replay's tables from a snapshot, which has each table's rows together.
func (r *replay) restore(ctx context.Context, v *view, snapshot *segment.Snapshot) error {
	var readErr error
	next, stop := iter.Pull(func(yield func(snapshotRow) bool) { readErr = r.readSnapshot(ctx, v, snapshot, yield) })
	defer stop()
	for row, more := next(); more; {
		table := row.table
		err := r.scratch.Load(ctx, table, func(yield func([]projection.Cell, error) bool) {
			for more && row.table.Name == table.Name && yield(row.cells, nil) {
				row, more = next()
			}
		})
		if err != nil {
			stop()
			if errors.Is(readErr, model.ErrDamaged) || errors.Is(readErr, model.ErrInvalid) {
				return readErr
			}
			return fmt.Errorf("restoring table %s from the snapshot: %w", table.Name, err)
		}
	}
	return readErr
}

// snapshotTable reads one table's rows.
type snapshotTable struct {
	projection.Table
	codec *projection.RowCodec
	// subjects are the columns that name whose a row's personal values are.
	subjects []string
}

// snapshotTableOf returns nil for a table that the replay lacks. In an earlier version's snapshot
// it takes the columns that a row of it has, and so leaves the others to their defaults.
func (r *replay) snapshotTableOf(snapshot *segment.Snapshot, name, row string) (*snapshotTable, error) {
	for _, p := range r.projectors {
		at := slices.IndexFunc(p.declaration.Tables, func(table projection.Table) bool { return table.Name == name })
		if at < 0 {
			continue
		}
		t := &snapshotTable{Table: p.declaration.Tables[at]}
		if snapshot.Projections[p.Name] != p.Version {
			had := gjson.Get(row, "data").Map()
			t.Columns = slices.DeleteFunc(slices.Clone(t.Columns), func(column string) bool { return !had[column].Exists() })
		}
		declared := &projection.Declaration{}
		for _, personal := range p.declaration.Personal {
			kept := projection.Personal{Table: name, Subject: personal.Subject}
			for i, column := range personal.Columns {
				if personal.Table == name && slices.Contains(t.Columns, column) {
					kept.Columns, kept.Redacted = append(kept.Columns, column), append(kept.Redacted, personal.Redacted[i])
				}
			}
			if len(kept.Columns) == 0 {
				continue
			} else if !slices.Contains(t.Columns, kept.Subject) {
				return nil, model.Invalidf("the snapshot has no column %s.%s, so no erasure could find its rows", name, kept.Subject)
			}
			declared.Personal, t.subjects = append(declared.Personal, kept), append(t.subjects, kept.Subject)
		}
		t.codec = declared.Codec(t.Table)
		return t, nil
	}
	return nil, nil
}

func (r *replay) readSnapshot(ctx context.Context, v *view, snapshot *segment.Snapshot, yield func(snapshotRow) bool) error {
	tables := map[string]*snapshotTable{}
	var page []*record.Record
	var owners []string
	openPage := func() error {
		keys, err := v.subjectKeys(ctx, owners)
		for i := 0; err == nil && i < len(page); i++ {
			table := tables[gjson.Get(page[i].Event, "action").Str]
			var cells []projection.Cell
			if cells, err = table.codec.Row(page[i], keys); err == nil && !yield(snapshotRow{table.Table, cells}) {
				err = errStop
			}
		}
		page, owners = page[:0], owners[:0]
		return err
	}
	err := v.files.ReadSnapshot(ctx, snapshot, func(line string) error {
		parsed, err := record.Parse(line)
		if err != nil {
			return err
		}
		name := gjson.Get(parsed.Event, "action").Str
		table, known := tables[name]
		if !known {
			table, err = r.snapshotTableOf(snapshot, name, parsed.Event)
			tables[strings.Clone(name)] = table
		}
		if table == nil {
			return err
		}
		// A column that an earlier version did not declare personal has no envelope to name its owner.
		for _, column := range table.subjects {
			if subject := gjson.Get(parsed.Event, "data."+gjson.Escape(column)).Str; subject != "" {
				owners = append(owners, subject)
			}
		}
		if page, owners = append(page, parsed), parsed.AppendOwners(owners); len(page) == 256 {
			return openPage()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return openPage()
}
