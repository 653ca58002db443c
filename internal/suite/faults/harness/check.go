package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
)

// Check opens the store anew and checks every promise, first as the fault left it. Then it
// repeats what had an unknown outcome, as a caller would, and checks again. The fault must
// have ended, and no load may be running.
func (r *Run) Check(ctx context.Context) (err error) {
	if len(r.model.broken) > 0 {
		return r.model.broken[0]
	}
	if err := r.checkUntouched(ctx); err != nil {
		return fmt.Errorf("before any repair: %w", err)
	}
	replica, err := r.Open(ctx)
	if err != nil {
		return fmt.Errorf("reopening: %w", err)
	}
	defer func() { err = errors.Join(err, replica.Close()) }()
	if err := r.checkContent(ctx, replica); err != nil {
		return fmt.Errorf("after reopening: %w", err)
	}
	if err := r.newWorker(replica, 0).settle(ctx); err != nil {
		return fmt.Errorf("repeating what failed: %w", err)
	}
	if err := r.checkContent(ctx, replica); err != nil {
		return fmt.Errorf("after repeating what failed: %w", err)
	}
	err = eachLog(ctx, replica, func(log *lethe.Log) error { return errors.Join(r.verify(ctx, log), examine(ctx, log, true)) })
	if err != nil {
		return err
	}
	return r.checkScrubbed()
}

func eachLog(ctx context.Context, replica *Replica, work func(*lethe.Log) error) error {
	for _, name := range []string{MainLog, ExpiringLog, lethe.OwnLogName} {
		log, err := replica.Store.Log(ctx, name)
		if err == nil {
			err = work(log)
		}
		if err != nil {
			return fmt.Errorf("log %s: %w", name, err)
		}
	}
	return nil
}

func (r *Run) checkUntouched(ctx context.Context) error {
	options := r.Store
	options.ReadOnly = true
	replica, err := r.open(ctx, options)
	if err != nil {
		return err
	}
	defer replica.Close()
	if signed := strings.Split(string(r.model.checkpoint), "\n"); len(signed) > 1 {
		size, _ := strconv.ParseInt(signed[1], 10, 64) // verify parses it too
		if health, err := replica.Log.Doctor(ctx, lethe.DoctorOptions{}); err == nil && health.Checkpoint < size {
			return brokenf("the checkpoint of %d events was acknowledged, and is lost", size)
		}
	}
	return eachLog(ctx, replica, func(log *lethe.Log) error {
		if err := examine(ctx, log, false); err != nil && !errors.Is(err, errBehind) {
			return err
		}
		return r.verify(ctx, log)
	})
}

// verify holds the main log to its first public key, and to a checkpoint that it has signed.
func (r *Run) verify(ctx context.Context, log *lethe.Log) error {
	var options lethe.VerifyOptions
	if log.Name() == MainLog {
		r.model.with(func() { options = lethe.VerifyOptions{PublicKey: r.publicKey, Checkpoint: r.model.checkpoint} })
	}
	report, err := log.Verify(ctx, options)
	if err == nil && !report.OK {
		return brokenf("verify finds %+v", report.Faults)
	}
	return err
}

// errBehind is true after a program that lacks the projection has appended.
var errBehind = errors.New("doctor finds the projection behind")

// examine runs the doctor. A log that is settled must also have nothing left to finish.
func examine(ctx context.Context, log *lethe.Log, settled bool) error {
	health, err := log.Doctor(ctx, lethe.DoctorOptions{})
	for _, finding := range health.Findings {
		switch {
		case finding.Code == "projection_behind" && !settled:
			err = errBehind
		case finding.Severity == lethe.SeverityCritical, settled && (finding.Code == "erasure_pending" || finding.Code == "inbox_waiting"):
			return brokenf("doctor finds %+v", finding)
		}
	}
	return err
}

// settle leaves no outcome unknown.
func (w *worker) settle(ctx context.Context) error {
	if w.rotating.Load() {
		if err := w.rotate(ctx); err != nil {
			return err
		}
	}
	for ; len(w.model.doubtful) > 0; w.model.doubtful = w.model.doubtful[1:] {
		if err := w.storeAgain(ctx, w.model.doubtful[0]...); err != nil {
			return err
		}
	}
	if err := w.releaseHolds(ctx); err != nil {
		return err
	}
	for p, outcome := range w.model.now().erasures {
		if outcome == unknown {
			if err := w.model.erase(p, func() error { return w.replica.Erase(ctx, p.alias()) }); err != nil {
				return err
			}
		}
	}
	return w.deliveries.check(ctx, w.replica)
}

func (w *worker) releaseHolds(ctx context.Context) error {
	log := w.replica.Log
	holds, err := log.Holds(ctx)
	for i := 0; err == nil && i < len(holds); i++ {
		delete(w.model.holds, holds[i].ID)
		_, err = log.ReleaseHold(ctx, holds[i].ID)
	}
	if err != nil {
		return err
	}
	waiting, err := log.WaitingErasures(ctx)
	if len(w.model.holds) > 0 || len(waiting) > 0 {
		return brokenf("%d acknowledged holds were lost, and %d erasures wait for none", len(w.model.holds), len(waiting))
	}
	return err
}

// checkScrubbed looks for erased names in SQLite's files. PostgreSQL's are out of reach.
func (r *Run) checkScrubbed() error {
	if testdb.IsPostgres(r.Store.Database) {
		return nil
	}
	dump := testdb.Dump(r.t, r.Store.Database)
	for p := range r.model.erasures {
		if slices.ContainsFunc([]string{p.name(), p.alias() + `"`}, func(value string) bool { return bytes.Contains(dump, []byte(value)) }) {
			return brokenf("the database's files still hold %s, who was erased", p)
		}
	}
	return nil
}
