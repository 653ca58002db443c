package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	// processVariable turns the test binary into another process on a store.
	processVariable = "LETHE_SUITE_PROCESS"
	exitStopped     = 3
)

type processSettings struct {
	Database, Dir string
	Now           time.Time
	// StopAt is where the process dies, with no chance to clean up.
	StopAt *archiveStep
}

// order is work for a process, which answers with a reply.
type order struct {
	// Append are appended all at once, each on its own.
	Append        []lethe.Event
	Erase         string
	Prune, Search bool
}

type reply struct {
	Pruned   lethe.Pruned
	Readable string
}

// process is a real second process, with its own caches, locks and connections.
type process struct {
	*site
	command *exec.Cmd
	orders  io.WriteCloser
	replies *json.Decoder
}

// spawn starts a process, which opens the store and the log, or makes them.
func (s *site) spawn(stopAt *archiveStep) *process {
	s.t.Helper()
	settings := testkit.Must(json.Marshal(processSettings{s.database, s.dir, s.clock.now(), stopAt}))(s.t)
	command := exec.CommandContext(s.ctx, os.Args[0])
	// The race detector would otherwise wait a second at each exit.
	command.Env = append(os.Environ(), processVariable+"="+string(settings), "GORACE=atexit_sleep_ms=0")
	command.Stderr = s.t.Output()
	p := &process{s, command, testkit.Must(command.StdinPipe())(s.t), json.NewDecoder(testkit.Must(command.StdoutPipe())(s.t))}
	testkit.Check(s.t, command.Start())
	s.t.Cleanup(func() { _ = command.Wait() }) // the test's context has killed it
	return p
}

func (p *process) send(o order) {
	p.t.Helper()
	testkit.Check(p.t, json.NewEncoder(p.orders).Encode(o))
}

func (p *process) receive() (r reply) {
	p.t.Helper()
	testkit.Check(p.t, p.replies.Decode(&r))
	return r
}

func (p *process) do(o order) reply {
	p.t.Helper()
	p.send(o)
	return p.receive()
}

func (p *process) exits(want int) {
	p.t.Helper()
	testkit.Check(p.t, p.orders.Close())
	_ = p.command.Wait() // the status tells
	testkit.Equal(p.t, "exit status", p.command.ProcessState.ExitCode(), want)
}

// race gives each order to a process of its own, at the same moment.
func (s *site) race(orders ...order) (replies []reply) {
	s.t.Helper()
	var processes []*process
	for range orders {
		processes = append(processes, s.spawn(nil))
	}
	for _, p := range processes {
		p.do(order{}) // it has the log open
	}
	for i, p := range processes {
		p.send(orders[i])
	}
	for _, p := range processes {
		replies = append(replies, p.receive())
		p.exits(0)
	}
	return replies
}

// serve is the main function of a spawned process.
func serve(settings string) int {
	if err := serveOrders(context.Background(), settings); err != nil {
		fmt.Fprintln(os.Stderr, "the other process:", err)
		return 1
	}
	return 0
}

func serveOrders(ctx context.Context, text string) error {
	var settings processSettings
	if err := json.Unmarshal([]byte(text), &settings); err != nil {
		return err
	}
	files := &hookedArchive{Archive: archive.Dir(filepath.Join(settings.Dir, "archive"))}
	if settings.StopAt != nil {
		files.interrupt(*settings.StopAt, func() error {
			os.Exit(exitStopped)
			return nil
		})
	}
	store, err := lethe.Open(ctx, lethe.Options{
		Dir: settings.Dir, Database: settings.Database, Archive: files, Now: func() time.Time { return settings.Now },
	})
	if err != nil {
		return err
	}
	log, err := store.CreateLog(ctx, logName)
	for orders := json.NewDecoder(os.Stdin); err == nil && orders.More(); {
		var o order
		if err = orders.Decode(&o); err == nil {
			err = o.carryOut(ctx, log)
		}
	}
	return errors.Join(err, store.Close())
}

func (o order) carryOut(ctx context.Context, log *lethe.Log) (err error) {
	var r reply
	switch {
	case o.Erase != "":
		_, err = log.Erase(ctx, who(o.Erase), "")
	case o.Prune:
		r.Pruned, err = log.Prune(ctx, lethe.PruneOptions{})
	case o.Search:
		var events []lethe.StoredEvent
		events, err = collect(ctx, log, lethe.Query{})
		r.Readable = string(jsonOf(events))
	default:
		var appends errgroup.Group
		for _, event := range o.Append {
			appends.Go(func() error { return testkit.ErrOf(log.Append(ctx, event)) })
		}
		err = appends.Wait()
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}
