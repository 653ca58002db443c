// Package segment reads, writes and checks what a log keeps in the archive:
// checkpoints, notices and segments. docs/format.md specifies the files.
package segment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// maxNoteBytes bounds a note. An erasure notice with 10,000 subjects fits.
const maxNoteBytes = 1 << 20

// Files are one log's files in the archive. A file that is missing or is not as
// the log signed it gives a [*model.Fault]; any other error is the archive's own.
type Files struct {
	Archive archive.Archive
	// Verifier is that of the current epoch, in which files are written.
	*tree.Verifier
	// Earlier are the epochs before it, the first first.
	Earlier []Epoch
}

func epochFolder(logID string, epoch int64) string { return fmt.Sprintf("logs/%s/%d/", logID, epoch) }

func (f Files) folder(name string) string {
	return epochFolder(f.Origin.LogID, f.Origin.Epoch) + name + "/"
}

// numbered names a file so that names sort by sequence number.
func (f Files) numbered(folder string, seq int64, extension string) string {
	return fmt.Sprintf("%s%013d%s", f.folder(folder), seq, extension)
}

// listNumbered returns the numbers of the files that numbered names, in order, from all
// epochs. It leaves out those about events that were given up.
func (f Files) listNumbered(ctx context.Context, folder, extension string) (all []int64, err error) {
	for epoch, end := range f.epochs() {
		numbers, err := epoch.listOwn(ctx, folder, extension)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(numbers, func(number int64) bool { return number > end })...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func (f Files) listOwn(ctx context.Context, folder, extension string) ([]int64, error) {
	var numbers []int64
	for file, err := range f.Archive.List(ctx, f.folder(folder)) {
		if err != nil {
			return nil, fmt.Errorf("listing the archive: %w", err)
		}
		number, err := strconv.ParseInt(strings.TrimSuffix(path.Base(file.Name), extension), 10, 64)
		if err == nil && file.Name == f.numbered(folder, number, extension) {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// HasLaterEpoch reports whether a recovery has moved the log past this epoch.
func (f Files) HasLaterEpoch(ctx context.Context) (bool, error) {
	return hasFiles(ctx, f.Archive, epochFolder(f.Origin.LogID, f.Origin.Epoch+1))
}

func hasFiles(ctx context.Context, files archive.Archive, folder string) (bool, error) {
	for _, err := range files.List(ctx, folder) {
		if err != nil {
			return false, fmt.Errorf("listing the archive: %w", err)
		}
		return true, nil
	}
	return false, nil
}

// missingFile is the fault of a file that is not there.
type missingFile struct{ *model.Fault }

func (m missingFile) Unwrap() []error { return []error{m.Fault, fs.ErrNotExist} }

// open opens a file. The fault of a missing one also matches [fs.ErrNotExist].
func open(ctx context.Context, files archive.Archive, name string) (io.ReadCloser, error) {
	file, err := files.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingFile{model.FileFault(name, "is missing")}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	return file, nil
}

// read returns a file of at most limit bytes.
func read(ctx context.Context, files archive.Archive, name string, limit int64) ([]byte, error) {
	file, err := open(ctx, files, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	if int64(len(content)) > limit {
		return nil, model.FileFault(name, "is longer than it should be")
	}
	return content, nil
}

// put stores a file, or accepts the same file from an earlier attempt.
func put(ctx context.Context, files archive.Archive, name string, content []byte) error {
	err := files.Put(ctx, name, bytes.NewReader(content), int64(len(content)))
	if !errors.Is(err, fs.ErrExist) {
		if err != nil {
			return fmt.Errorf("writing to the archive: %w", err)
		}
		return nil
	}
	stored, err := read(ctx, files, name, int64(len(content)))
	if err == nil && !bytes.Equal(stored, content) {
		return model.FileFault(name, "already exists with other content")
	}
	return err
}

// openNote reads a signed statement, and returns the note's bytes.
func (f Files) openNote(ctx context.Context, name string, statement tree.Statement) ([]byte, error) {
	signed, err := read(ctx, f.Archive, name, maxNoteBytes)
	if err != nil {
		return nil, err
	}
	if err := f.Open(signed, statement); err != nil {
		return nil, model.FileFault(name, "%v", err)
	}
	return signed, nil
}

func (f Files) putNote(ctx context.Context, name string, signer *tree.Signer, statement tree.Statement) error {
	signed, err := signer.Sign(statement)
	if err != nil {
		return err
	}
	return put(ctx, f.Archive, name, signed)
}
