package account_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/admission"
)

func TestDeletingRefundsNothing(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		p.cycle(100)
		p.advance(time.Minute)
		p.wantRefusal()
		p = p.restart()
		if wait := p.wantRefusal(); wait != 59*time.Minute {
			t.Errorf("told to wait %s", wait)
		}
		err := p.log.Update(t.Context(), func(ctx context.Context, tx *lethe.Tx) error {
			key, err := account.NewKey("01KJMC00000000000000000002", rand.Reader)
			if err == nil {
				_, err = p.CreateIn(ctx, tx, writer, key)
			}
			return err
		})
		if _, refused := errors.AsType[*admission.RefusedError](err); !refused {
			t.Errorf("in a transaction, got %v", err)
		}
		p.wantRows("lethe_accounts", 0)
		p.wantRows("lethe_events", 200)

		p.advance(3601*time.Second - time.Minute)
		p.create(writer)
		p.wantRows("lethe_admissions", 1)
	})
}

// They are in several logs, so that no log's lock puts them in order.
func TestAttemptsAtOnceAdmitExactlyTheBudget(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		processes := []*process{p, p.open(account.Options{})}
		var admitted atomic.Int64
		var attempts sync.WaitGroup
		for i := range 115 {
			attempts.Go(func() {
				log, err := processes[i%2].store.CreateLog(t.Context(), fmt.Sprint("log-", i%5))
				if err == nil {
					_, _, err = processes[i%2].Create(t.Context(), log, writer)
				}
				if err == nil {
					admitted.Add(1)
				} else if _, refused := errors.AsType[*admission.RefusedError](err); !refused {
					t.Error(err)
				}
			})
		}
		if attempts.Wait(); admitted.Load() != 100 {
			t.Errorf("admitted %d", admitted.Load())
		}
		for _, table := range []string{"lethe_accounts", "lethe_admissions", "lethe_events"} {
			p.wantRows(table, 100)
		}
	})
}
