package segment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
)

const (
	storeMarker = "lethe-store"
	storeHeader = "lethe archive v1\n"
)

// StoreID returns the id of the store that an archive belongs to, or "" if none.
func StoreID(ctx context.Context, files archive.Archive) (string, error) {
	content, err := read(ctx, files, storeMarker, maxNoteBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	id, ok := strings.CutPrefix(string(content), storeHeader)
	if id, ended := strings.CutSuffix(id, "\n"); ok && ended && len(id) == 26 {
		return id, nil
	}
	return "", model.FileFault(storeMarker, "is damaged, or is from a newer version of Lethe")
}

// MarkStore makes an archive that of one store.
func MarkStore(ctx context.Context, files archive.Archive, storeID string) error {
	return put(ctx, files, storeMarker, []byte(storeHeader+storeID+"\n"))
}

// nameFolder is safe on file systems that ignore case or reserve some names.
func nameFolder(name string) string { return "names/" + strings.ToLower(name) + "_/" }

// MarkName records the log's name, so that a database restored from before the
// log was made is noticed.
func (f Files) MarkName(ctx context.Context, name string) error {
	return put(ctx, f.Archive, nameFolder(name)+f.Origin.LogID, []byte(name+"\n"))
}

// LogsNamed returns the ids of the logs that the archive knows by a name.
func LogsNamed(ctx context.Context, files archive.Archive, name string) ([]string, error) {
	var ids []string
	for file, err := range files.List(ctx, nameFolder(name)) {
		if err != nil {
			return nil, fmt.Errorf("listing the archive: %w", err)
		}
		content, err := read(ctx, files, file.Name, maxNoteBytes)
		if err != nil {
			return nil, err
		}
		marked := strings.TrimSuffix(string(content), "\n")
		if !strings.EqualFold(marked, name) {
			return nil, model.FileFault(file.Name, "does not hold the name of its log")
		}
		if marked == name {
			ids = append(ids, path.Base(file.Name))
		}
	}
	return ids, nil
}
