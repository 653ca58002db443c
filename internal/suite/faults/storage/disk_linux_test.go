package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// errPass leaves a call to the kernel.
var errPass = errors.New("passed on")

// mounted is the one disk in use.
var mounted atomic.Pointer[disk]

// disk is a directory that knows what has been synced in it, and can lose the rest.
type disk struct {
	t   *testing.T
	dir string

	mu sync.Mutex
	// nodes are by inode.
	nodes map[uint64]*node
	root  *node
	// onCall, if set, sees each write and sync first. It runs under mu.
	onCall func(path string, isSync bool) verdict
	// image is set while the power is off, to what has survived.
	image *survivor
}

type verdict int

const (
	proceed verdict = iota
	fail
	// ignore reports a sync as done, and does nothing.
	ignore
)

// node is a file or a directory. It is kept open, so that no other gets its inode.
type node struct {
	file *os.File
	mode fs.FileMode
	// content or entries is as of the last sync.
	content []byte
	entries map[string]*node
}

func newDisk(t *testing.T) *disk {
	t.Helper()
	if err := intercept(); err != nil {
		t.Skipf("this needs seccomp's notifications, of Linux 5.19 or later: %v", err)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Check(t, err)
	d := &disk{t: t, dir: dir, nodes: map[uint64]*node{}}
	d.root = d.nodeAt(dir)
	mounted.Store(d)
	t.Cleanup(func() {
		mounted.Store(nil)
		d.with(d.forget)
	})
	return d
}

func (d *disk) with(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	work()
}

func (d *disk) forget() {
	for _, n := range d.nodes {
		_ = n.file.Close()
	}
	clear(d.nodes)
}

// serveCall is given the link to the call's file descriptor.
func serveCall(link string, isSync bool) error {
	d := mounted.Load()
	path, err := os.Readlink(link)
	if d == nil || err != nil || !strings.HasPrefix(path+"/", d.dir+"/") {
		return errPass
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	what := proceed
	if d.onCall != nil {
		what = d.onCall(strings.TrimPrefix(path, d.dir), isSync)
	}
	switch {
	case what == fail || d.image != nil && isSync:
		return syscall.EIO
	case !isSync:
		return errPass
	case what == proceed:
		n := d.nodeAt(link)
		n.content, n.entries = d.current(n)
	}
	return nil
}

// nodeAt returns nil for a file that has just been removed.
func (d *disk) nodeAt(path string) *node {
	// Closing a second descriptor of a file would drop SQLite's locks on it.
	inode := func(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
	if info, err := os.Stat(path); err == nil && d.nodes[inode(info)] != nil {
		return d.nodes[inode(info)]
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	info, _ := file.Stat() // it is open
	d.nodes[inode(info)] = &node{file: file, mode: info.Mode()}
	return d.nodes[inode(info)]
}

// current returns what a reader sees, synced or not.
func (d *disk) current(n *node) (content []byte, entries map[string]*node) {
	if !n.mode.IsDir() {
		var buffer bytes.Buffer
		if _, err := buffer.ReadFrom(io.NewSectionReader(n.file, 0, math.MaxInt64)); err != nil {
			d.t.Error(err)
		}
		return buffer.Bytes(), nil
	}
	_, _ = n.file.Seek(0, io.SeekStart)
	names, _ := n.file.Readdirnames(-1) // one that has been removed has none
	path, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", n.file.Fd()))
	entries = map[string]*node{}
	for _, name := range names {
		if entry := d.nodeAt(filepath.Join(path, name)); entry != nil {
			entries[name] = entry
		}
	}
	return nil, entries
}
