package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// verification is one run of Verify, over one snapshot of the database. It trusts
// nothing that the process has cached.
type verification struct {
	view
	audit    *segment.Audit
	progress model.Progress
	// headFault is set if the head row is not authentic. Its size is then only a guess.
	headFault error
	// pruned is the last event that the archive accounts for.
	pruned int64
	// after is the last event that is not checked, because it has been before.
	after int64
	// expired is the last event that was found to have expired.
	expired int64
	// unread is set once some events could not be read, after which nothing is
	// reported for being absent from the history.
	unread bool

	// nodes are those completed since the last comparison with the database, and
	// block the entries of the live events of the block under way.
	nodes []sqlstore.Node
	block []index.Entry
	// firstSeen is each subject's first event.
	firstSeen map[string]int64
	// aliasSum is that of the aliases checked so far.
	aliasSum int64
	erasures map[int64]*segment.ErasureNotice
	standing standing
	revoked  revocations
	// streams is what the events say of each stream.
	streams map[string]*sqlstore.Stream
}

// Verify checks the whole log. It works on a log that refuses other reads.
func (l *Log) Verify(ctx context.Context, options model.VerifyOptions) (model.Report, error) {
	return l.verifyAfter(ctx, 0, options)
}

// verifyAfter checks the events after one, and their people's keys. Unless that is
// all of them, it leaves out the checks that need the whole history.
func (l *Log) verifyAfter(ctx context.Context, after int64, options model.VerifyOptions) (model.Report, error) {
	if options.PublicKey != "" {
		given, err := tree.NewVerifier(options.PublicKey)
		if err != nil {
			return model.Report{}, err
		}
		options.PublicKey = given.PublicKey
	}
	for {
		_, _ = l.readHead(ctx, l.store.db.Queries) // for its epoch; a fault shows in the audit
		if report, err := l.audit(ctx, l.current.Load().files, after, options); !errors.Is(err, errNewEpoch) {
			return report, err
		}
	}
}

// errNewEpoch means that an epoch began between the listing of the archive and the snapshot.
var errNewEpoch = errors.New("a new epoch has begun")

func (l *Log) audit(ctx context.Context, files segment.Files, after int64, options model.VerifyOptions) (model.Report, error) {
	audit, err := segment.NewAudit(ctx, files, options.Checkpoint, after)
	if err != nil {
		return model.Report{}, err
	}
	if fault := files.Trusts(cmp.Or(options.PublicKey, files.PublicKey)); fault != nil {
		audit.Fault(fault)
	}
	if later, err := files.HasLaterEpoch(ctx); err != nil {
		return model.Report{}, err
	} else if later {
		audit.Fault(model.EventFault(0, "the archive holds a later epoch of the log than the database does"))
	}
	err = l.store.db.Snapshot(ctx, func(q sqlstore.Queries) error {
		c := &verification{
			view: *l.isolated(q), audit: audit, progress: options.Progress, after: after, standing: newStanding(), revoked: revocations{},
			firstSeen: map[string]int64{}, erasures: map[int64]*segment.ErasureNotice{}, streams: map[string]*sqlstore.Stream{},
		}
		return c.run(ctx)
	})
	if err != nil {
		return model.Report{}, err
	}
	return audit.Report(), nil
}

func (c *verification) run(ctx context.Context) error {
	switch c.headFault = c.load(func() (head, error) { return c.readHead(ctx, c.q) }); {
	case errors.Is(c.headFault, model.ErrDamaged):
		c.head.Size = segment.MaxLogSize
	case c.headFault != nil:
		return c.headFault
	case c.epoch != c.audit.Origin.Epoch:
		return errNewEpoch
	case c.head.Phase != inService:
		return c.checkPhase()
	}
	c.audit.NoteExpired(c.head.Expired)
	c.audit.OnEvent = c.see
	c.audit.OnExpired = func(manifest *segment.Manifest) {
		c.expired = manifest.Last
		clear(c.streams)
	}
	c.audit.OnNode = func(id tree.NodeID, hash tree.Hash) {
		if id.Level >= tree.StoredLevel && !c.audit.Broken {
			c.nodes = append(c.nodes, sqlstore.Node{ID: id, Hash: slices.Clone(hash[:])})
		}
	}
	if err := c.resume(ctx); err != nil {
		return c.audit.Note(err)
	}
	steps := []func(context.Context) error{c.checkSegments, c.checkRows, c.checkEnd, c.checkStreams, c.checkErasures, c.checkStanding, c.checkSubjects, c.checkRevoked, c.checkDirectory}
	if c.after > 0 {
		steps = append(steps[:3], c.checkSubjectsSeen)
	}
	for _, step := range steps {
		if c.audit.Full() {
			break
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// resume starts the history at after, or at the start of the segment or the whole
// block that the next event is in.
func (c *verification) resume(ctx context.Context) error {
	switch next := c.after + 1; {
	case c.after == 0:
		return nil
	case c.headFault != nil:
		return c.headFault
	case next <= c.head.Pruned:
		anchor, err := c.anchorFor(ctx, next)
		if err != nil {
			return err
		}
		c.after = anchor.First - 1
	case next < c.head.tailStart():
		c.after = max(blockStart(blockOf(next))-1, c.head.Pruned)
	}
	start, _, err := c.proveExtends(ctx, c.after, c.head.tree.State())
	if err == nil {
		c.audit.Resume(start)
	}
	return err
}

// see notes what later steps need to know of a sound event.
func (c *verification) see(event *segment.Event) {
	owners := event.Facts.Subjects
	if event.Facts.Dated != "" {
		owners = append(slices.Clip(owners), event.Facts.Dated)
	}
	for _, subject := range owners {
		if _, seen := c.firstSeen[subject]; !seen {
			c.firstSeen[strings.Clone(subject)] = event.Seq
		}
	}
	if name := event.Facts.Stream; name != "" && c.after == 0 {
		if c.streams[name] == nil {
			name = strings.Clone(name)
			c.streams[name] = &sqlstore.Stream{Name: name, FirstSeq: event.Seq}
			if c.expired > 0 {
				c.streams[name].Version = event.StreamVersion - 1 // its start may have expired
			}
		}
		stream := c.streams[name]
		if event.StreamVersion != stream.Version+1 && c.audit.Report().OK {
			c.audit.Fault(model.EventFault(event.Seq, "it is version %d of its stream, and follows version %d", event.StreamVersion, stream.Version))
		}
		stream.Version, stream.LastSeq = event.StreamVersion, event.Seq
	}
	if !event.Facts.IsOwn() {
		return
	}
	c.standing.see(event)
	c.revoked.see(event)
	if notice := event.Erasure(); notice != nil {
		c.erasures[event.Seq] = notice
	}
}

func (c *verification) report() {
	if c.headFault == nil {
		c.progress.Report(c.audit.Tree.Size(), c.head.Size)
	}
}

func (c *verification) checkNodes(ctx context.Context) error {
	if len(c.nodes) == 0 {
		return nil
	}
	ids := make([]tree.NodeID, len(c.nodes))
	for i, node := range c.nodes {
		ids[i] = node.ID
	}
	stored, err := c.q.Nodes(ctx, c.number, ids)
	if err != nil {
		return err
	}
	for _, node := range c.nodes {
		if !slices.Equal(stored[node.ID], node.Hash) {
			c.audit.Fault(damagedNode(node.ID))
		}
	}
	c.nodes = c.nodes[:0]
	return nil
}

// checkEnd compares the end of the history with the head and the checkpoints.
func (c *verification) checkEnd(context.Context) error {
	switch size := c.audit.Tree.Size(); {
	case c.headFault != nil:
		c.audit.EndOfLog()
		return c.audit.Note(c.headFault)
	case size < c.head.Size:
		c.audit.Fault(missingRows(size+1, c.head.Size))
		c.audit.Skip(c.head.Size)
		c.unread = true
	case !c.audit.Broken && !c.audit.Tree.Equal(c.head.tree):
		c.audit.Fault(model.EventFault(0, "the events do not make the tree that the log's head states"))
	}
	if c.pruned != c.head.Pruned {
		c.audit.Fault(model.EventFault(0, "the log's head is from before the prune of event %d", c.pruned))
	}
	c.audit.EndOfLog()
	return nil
}
