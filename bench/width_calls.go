package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
)

// A way is one of Lethe's interfaces.
type way string

const (
	library   way = "library"
	byCommand way = "command"
	overHTTP  way = "HTTP"
)

func allWays() []way { return []way{library, byCommand, overHTTP} }

// A call is one use of a feature, in each interface that has it.
type call struct {
	// before runs off the clock.
	before func() error
	// library returns what count would.
	library func() (int64, error)
	command []string
	// request is a method and a path below the log. Its body is the file [job.input], if there is one.
	request string
	// count reads the command's output or the answer. It must find want, or with orMore at least that.
	count  func(io.Reader) (int64, error)
	want   int
	orMore bool
}

// A job is what a feature makes a call from.
type job struct {
	ctx context.Context
	*trial
	history
	// log is open in the library's turn.
	log *lethe.Log
	// number counts the feature's calls from 0, across the interfaces.
	number int
}

// scratch names a file that is removed after the trial.
func (j job) scratch(name string) string { return filepath.Join(j.Dir, "scratch", name) }
func (j job) input() string              { return j.scratch("input.json") }

// open gives the library the projections that the command has.
func (j job) open(use func(*lethe.Log) error) error {
	return j.withStore(j.ctx, directory.With(lethe.Options{}), func(_ *lethe.Store, log *lethe.Log) error { return use(log) })
}

// timeCell does the trial of one feature through one interface.
func timeCell(ctx context.Context, t *trial) (err error) {
	f, featureErr := find(allFeatures(), t.Cell.Feature, func(f feature) string { return f.name })
	s, shapeErr := find(allShapes(), t.Shape, func(s shape) string { return s.name })
	j := job{ctx: ctx, trial: t, history: historyOf(s, t.Events, widthDays), number: f.calls * slices.Index(allWays(), t.Cell.Through)}
	if err := errors.Join(featureErr, shapeErr, os.Mkdir(j.scratch(""), 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(j.scratch(""))) }()
	inLibrary := func(c call) (int64, error) { return c.library() }
	switch {
	case t.Cell.Through == byCommand:
		var peak float64
		defer func() { t.result.PeakMiB = peak }()
		return j.timeCalls(f, func(c call) (int64, error) {
			count, used, err := t.runCommand(ctx, c.count, c.command...)
			peak = max(peak, used)
			return count, err
		})
	case t.Cell.Through == overHTTP:
		key, err := t.newKey(ctx, account.Admin, lethe.OwnLogName)
		if err != nil {
			return err
		}
		return t.withServer(ctx, func(address string) error {
			return j.timeCalls(f, func(c call) (int64, error) { return j.send(c, address, key) })
		}, "--background=false")
	case f.opens:
		return j.timeCalls(f, inLibrary)
	default:
		return j.open(func(log *lethe.Log) error {
			j.log = log
			return j.timeCalls(f, inLibrary)
		})
	}
}

// timeCalls records the median rate: of what was counted for bulk work, and else of calls.
func (j job) timeCalls(f feature, use func(call) (int64, error)) error {
	rates := make([]float64, f.calls)
	err := j.measure(1, func() error {
		for i := range rates {
			c := f.call(j)
			if j.number++; c.before != nil {
				if err := c.before(); err != nil {
					return err
				}
			}
			start := time.Now()
			count, err := use(c)
			if rates[i] = 1 / time.Since(start).Seconds(); f.kind == bulkWork {
				rates[i] *= float64(count)
			}
			if c.orMore {
				count = min(count, int64(c.want))
			}
			if err = cmp.Or(err, checkCount("results of "+f.name, count, c.want)); err != nil {
				return err
			}
		}
		return nil
	})
	slices.Sort(rates)
	j.result.Rate = rates[len(rates)/2]
	return err
}

func (j job) send(c call, address, key string) (int64, error) {
	body, err := os.ReadFile(j.input())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return 0, err
	}
	method, path, _ := strings.Cut(c.request, " ")
	request, err := http.NewRequestWithContext(j.ctx, method, "http://"+address+"/v1/logs/"+logName+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(answer.Body) // the status is the error
		return 0, fmt.Errorf("the server answered %s: %s", answer.Status, problem)
	}
	return c.count(answer.Body)
}

// field reads a number from a JSON object, which must not say that it is not ok.
func field(name string) func(io.Reader) (int64, error) {
	return func(output io.Reader) (number int64, err error) {
		var fields map[string]json.RawMessage
		text, err := io.ReadAll(output)
		if err := cmp.Or(err, json.Unmarshal(text, &fields)); err != nil {
			return 0, err
		} else if string(fields["ok"]) == "false" {
			return 0, fmt.Errorf("a fault was found: %s", text)
		}
		err = json.Unmarshal(fields[name], &number)
		return number, err
	}
}

// mentions counts a text in a short output.
func mentions(text string) func(io.Reader) (int64, error) {
	return func(output io.Reader) (int64, error) {
		all, err := io.ReadAll(output)
		return int64(bytes.Count(all, []byte(text))), err
	}
}

type lineCounter int64

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

func lines(output io.Reader) (int64, error) {
	var count lineCounter
	_, err := io.Copy(&count, output)
	return int64(count), err
}
