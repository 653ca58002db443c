package storage

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/lethe/lethe/internal/testkit"
)

// sector is the most that a disk writes whole or not at all.
const sector = 512

// survivor is a file or a directory after a power cut.
type survivor struct {
	mode    fs.FileMode
	content []byte
	entries map[string]*survivor
}

func nothingUnsynced() bool { return false }
func allUnsynced() bool     { return true }

// cut ends the power, under mu. What was synced survives, and so does each other sector,
// length and directory entry for which keeps says so. No later sync succeeds.
func (d *disk) cut(keeps func() bool) {
	if d.image == nil {
		d.image = d.survive(d.root, keeps)
	}
}

func (d *disk) survive(n *node, keeps func() bool) *survivor {
	content, entries := d.current(n)
	s := &survivor{mode: n.mode, content: slices.Clone(n.content), entries: map[string]*survivor{}}
	if keeps() {
		s.content = make([]byte, len(content))
		copy(s.content, n.content)
	}
	for at := 0; at < min(len(content), len(s.content)); at += sector {
		if keeps() {
			copy(s.content[at:], content[at:min(at+sector, len(content))])
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(entries)), maps.Keys(n.entries))
	slices.Sort(names)
	// As in a file system with a journal, both halves of a rename survive or neither does.
	renamed := map[*node]bool{}
	for _, name := range names {
		if was := n.entries[name]; was != nil && entries[name] != was && slices.Contains(slices.Collect(maps.Values(entries)), was) {
			renamed[was] = keeps()
		}
	}
	for _, name := range slices.Compact(names) {
		entry := n.entries[name]
		kept, isRename := renamed[entry]
		if !isRename {
			kept, isRename = renamed[entries[name]]
		}
		if kept || !isRename && keeps() {
			entry = entries[name]
		}
		if entry != nil {
			s.entries[name] = d.survive(entry, keeps)
		}
	}
	return s
}

// restart replaces the directory's files with what survived. Nothing may have them open.
func (d *disk) restart() {
	d.with(func() {
		d.forget()
		testkit.Check(d.t, os.RemoveAll(d.dir))
		d.root = d.place(d.dir, d.image)
		d.image, d.onCall = nil, nil
	})
}

func (d *disk) place(path string, s *survivor) *node {
	if s.mode.IsDir() {
		testkit.Check(d.t, os.Mkdir(path, s.mode.Perm()))
	} else {
		testkit.Check(d.t, os.WriteFile(path, s.content, s.mode.Perm()))
	}
	n := d.nodeAt(path)
	n.content, n.entries = s.content, map[string]*node{}
	for name, entry := range s.entries {
		n.entries[name] = d.place(filepath.Join(path, name), entry)
	}
	return n
}
