package forward

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/appdb"
)

const (
	// leasePeriod is how long a sender that has crashed keeps a destination. What it has beyond
	// one request is for the differences between replicas' clocks.
	leasePeriod = time.Minute
	// saveInterval bounds what a crash repeats, beside the request under way.
	saveInterval = time.Second
	// turnTimeout ends a turn that the store or the archive holds up.
	turnTimeout    = 5 * time.Minute
	releaseTimeout = 10 * time.Second
)

// lease is the right to send to a destination. It is a row and no lock, because on
// PostgreSQL each lock would hold a connection for as long as a receiver takes.
type lease struct {
	*Forwarder
	row
	holder  string
	savedAt time.Time
	// isSound is false for a row that was changed outside Lethe, which no sender may bless.
	isSound bool
}

// takeTurn sends to a destination, unless another process does.
func (f *Forwarder) takeTurn(ctx context.Context, id, logName string) error {
	f.workers <- struct{}{}
	defer func() { <-f.workers }()
	l := &lease{Forwarder: f, holder: rand.Text(), savedAt: f.store.Now()}
	err := f.store.Transact(ctx, func(ctx context.Context, tx *sql.Conn) (err error) {
		l.row, err = scanRow(tx.QueryRowContext(ctx, `UPDATE lethe_destinations SET holder = $2, held_until = $3 WHERE id = $4 AND`+isFree+` RETURNING `+columns,
			l.savedAt.UnixMicro(), l.holder, l.savedAt.Add(leasePeriod).UnixMicro(), id))
		return err
	})
	if errors.Is(err, ErrNoDestination) {
		return nil
	} else if err != nil {
		return err
	}
	l.isSound = f.isAsSaved(l.row)
	bounded, cancel := context.WithTimeout(lethe.WithCaller(ctx, l.party()), turnTimeout)
	defer cancel()
	if err = l.send(bounded, logName); errors.Is(err, errOvertaken) || ctx.Err() != nil {
		err = nil
	} else if err != nil {
		l.noteFailure(err)
	}
	return errors.Join(err, l.release(ctx))
}

// keep fails with errOvertaken once the destination is changed, deleted or another sender's.
// It comes before each request, and writes only now and then.
func (l *lease) keep(ctx context.Context) error {
	if l.store.Now().Sub(l.savedAt).Abs() >= saveInterval {
		return l.store.Transact(ctx, func(ctx context.Context, tx *sql.Conn) error { return l.save(ctx, tx) })
	}
	return overtakenIfNone(l.store.DB().QueryRowContext(ctx, `SELECT 1 FROM lethe_destinations WHERE id = $1 AND holder = $2 AND secret = $3`, l.ID, l.holder, l.secret))
}

func overtakenIfNone(found *sql.Row) error {
	err := found.Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return errOvertaken
	}
	return err
}

// save stores how far the sender has come, and extends the lease.
func (l *lease) save(ctx context.Context, tx appdb.Tx) error {
	l.savedAt = l.store.Now()
	if l.isSound {
		l.mac = l.macOf(l.row)
	}
	return saveProgress(ctx, tx, l.row, `, held_until = $13 WHERE id = $14 AND holder = $15 AND secret = $1`, micros(l.savedAt.Add(leasePeriod)), l.ID, l.holder)
}

// release also runs when the process is stopping, so that a restart repeats nothing.
func (l *lease) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return l.store.Transact(ctx, func(ctx context.Context, tx *sql.Conn) error {
		if err := l.save(ctx, tx); err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE lethe_destinations SET holder = '', held_until = 0 WHERE id = $1 AND holder = $2`, l.ID, l.holder)
		return err
	})
}
