package suite

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// The kinds of file in an archive, by the ends of their names.
const (
	recordsFile       = ".ndjson.zst"
	indexFile         = ".index"
	manifestFile      = ".manifest"
	checkpointFile    = ".checkpoint"
	pruneNoticeFile   = ".pruned"
	erasureNoticeFile = ".notice"
)

var errOutage = errors.New("the archive is out of order")

// hookedArchive lets a test step in at the writes and reads of some files.
type hookedArchive struct {
	archive.Archive
	put atomic.Pointer[putHook]
	get atomic.Pointer[getHook]
}

type putHook struct {
	suffix string
	run    func(store func() error) error
}

type getHook struct {
	suffix string
	run    func(content []byte) ([]byte, error)
}

func (a *hookedArchive) onPut(suffix string, run func(store func() error) error) {
	a.put.Store(&putHook{suffix, run})
}

func (a *hookedArchive) onGet(suffix string, run func(content []byte) ([]byte, error)) {
	a.get.Store(&getHook{suffix, run})
}

func (a *hookedArchive) mend() {
	a.put.Store(nil)
	a.get.Store(nil)
}

func (a *hookedArchive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	store := func() error { return a.Archive.Put(ctx, name, content, size) }
	if hook := a.put.Load(); hook != nil && strings.HasSuffix(name, hook.suffix) {
		return hook.run(store)
	}
	return store()
}

func (a *hookedArchive) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	file, err := a.Archive.Get(ctx, name)
	hook := a.get.Load()
	if err != nil || hook == nil || !strings.HasSuffix(name, hook.suffix) {
		return file, err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err == nil {
		content, err = hook.run(content)
	}
	return io.NopCloser(bytes.NewReader(content)), err
}

// archiveStep is the write of one kind of file, cut short before or after it is stored.
type archiveStep struct {
	Suffix string
	Stored bool
}

func bothWays(suffixes ...string) map[string]archiveStep {
	steps := map[string]archiveStep{}
	for _, suffix := range suffixes {
		steps[suffix[1:]+" not stored"] = archiveStep{suffix, false}
		steps[suffix[1:]+" stored"] = archiveStep{suffix, true}
	}
	return steps
}

// interrupt ends a step with whatever end returns.
func (a *hookedArchive) interrupt(step archiveStep, end func() error) {
	a.onPut(step.Suffix, func(store func() error) error {
		if step.Stored {
			if err := store(); err != nil {
				return err
			}
		}
		return end()
	})
}

func (a *hookedArchive) fail(step archiveStep) { a.interrupt(step, func() error { return errOutage }) }

// files lists the archive's files of one kind, in order of their names.
func (s *site) files(suffix string) (names []string) {
	s.t.Helper()
	testkit.Check(s.t, fs.WalkDir(os.DirFS(s.archiveDir()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (s *site) readFile(name string) []byte {
	s.t.Helper()
	return testkit.Must(os.ReadFile(filepath.Join(s.archiveDir(), name)))(s.t)
}

func (s *site) removeFile(name string) {
	s.t.Helper()
	testkit.Check(s.t, os.Remove(filepath.Join(s.archiveDir(), name)))
}

func (s *site) replaceFile(name string, content []byte) {
	s.t.Helper()
	s.removeFile(name)
	testkit.Check(s.t, os.WriteFile(filepath.Join(s.archiveDir(), name), content, 0o600))
}

// unpack reads a file, and undoes any compression that would hide a leak.
func (s *site) unpack(name string) []byte {
	s.t.Helper()
	if !strings.HasSuffix(name, recordsFile) {
		return s.readFile(name)
	}
	decoder := testkit.Must(zstd.NewReader(nil))(s.t)
	defer decoder.Close()
	return testkit.Must(decoder.DecodeAll(s.readFile(name), nil))(s.t)
}

// storedBytes is the database's dump and the whole archive, names included.
func (s *site) storedBytes() []byte {
	s.t.Helper()
	all := testdb.Dump(s.t, s.database)
	for _, name := range s.files("") {
		all = append(append(all, name...), s.unpack(name)...)
	}
	return all
}
