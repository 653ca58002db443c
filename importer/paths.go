package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const stdinPath = "-"

// Check fails for options that are not valid and for a path that does not exist, so
// that a caller can stop before it makes a store.
func (o Options) Check(paths []string) error {
	if _, err := o.settings(); err != nil {
		return err
	}
	for _, path := range paths {
		if path == stdinPath && o.Stdin == nil {
			return invalidError(`the path "-" needs Options.Stdin`)
		}
		if path == stdinPath {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("cannot import %s: %w", path, withoutPath(err))
		}
	}
	return nil
}

// withoutPath strips the operation and the path, which the caller's message has.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// file is one input. Its address tells it from the same path given again.
type file struct {
	path     string
	size     int64 // -1 for a pipe
	inFolder bool
	skip     string // why it is not to be read
	err      error  // why it cannot be read
	// order gives the order of its dates, or "" if that is not known.
	order func() DateOrder
}

// files yields what paths lead to. Folders are listed as they are reached, so
// that memory does not grow with the number of files.
func files(paths []string) iter.Seq[*file] {
	return func(yield func(*file) bool) {
		for _, path := range paths {
			if !visit(path, false, yield) {
				return
			}
		}
	}
}

func visit(path string, inFolder bool, yield func(*file) bool) bool {
	if path == stdinPath && !inFolder {
		return yield(&file{path: path, size: -1})
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return yield(&file{path: path, err: err})
	case info.Mode().IsRegular():
		return yield(&file{path: path, size: info.Size(), inFolder: inFolder})
	case !inFolder && info.IsDir():
		return visitFolder(path, yield)
	case !inFolder:
		return yield(&file{path: path, size: -1})
	case info.IsDir():
		return yield(&file{path: path, skip: "a link to a folder"})
	default:
		return yield(&file{path: path, skip: "not a regular file"})
	}
}

func visitFolder(folder string, yield func(*file) bool) bool {
	children, err := os.ReadDir(folder)
	if err != nil {
		return yield(&file{path: folder, err: err})
	}
	for _, child := range children {
		path := filepath.Join(folder, child.Name())
		var more bool
		switch {
		case strings.HasPrefix(child.Name(), "."):
			more = yield(&file{path: path, skip: "hidden"})
		case child.IsDir():
			more = visitFolder(path, yield)
		default:
			more = visit(path, true, yield)
		}
		if !more {
			return false
		}
	}
	return true
}

// totalSize adds up the input, or returns -1 if part of it is a pipe.
func totalSize(paths []string) int64 {
	var total int64
	for f := range files(paths) {
		if f.size < 0 {
			return -1
		}
		total += f.size
	}
	return total
}

// isStdin reports whether the file is standard input.
func (f *file) isStdin() bool { return f.path == stdinPath && !f.inFolder }

// mayBeOther reports whether the file could be something that merely lies
// beside the logs, such as a README, going by its place and its name.
func (f *file) mayBeOther() bool {
	name := strings.ToLower(filepath.Base(f.path))
	return f.inFolder && !slices.ContainsFunc([]string{"json", ".log", ".csv"}, func(sign string) bool { return strings.Contains(name, sign) })
}
