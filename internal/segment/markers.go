package segment

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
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

// Marker says that the archive knows a log by a name.
type Marker struct{ Name, ID string }

const goneExtension = ".gone"

// Markers returns the logs that the archive knows by a name, or with "" by any, apart
// from those that are gone. key is that of [Marker.MarkGone].
func Markers(ctx context.Context, files archive.Archive, name string, key []byte) (markers []Marker, err error) {
	folder := "names/"
	if name != "" {
		folder = nameFolder(name)
	}
	for file, err := range files.List(ctx, folder) {
		if err != nil {
			return nil, fmt.Errorf("listing the archive: %w", err)
		}
		content, err := read(ctx, files, file.Name, maxNoteBytes)
		if err != nil {
			return nil, err
		}
		marked, _, _ := strings.Cut(string(content), "\n")
		id, isGone := strings.CutSuffix(path.Base(file.Name), goneExtension)
		switch marker := (Marker{marked, id}); {
		case nameFolder(marked) != path.Dir(file.Name)+"/" || isGone && !hmac.Equal(content, marker.gone(key)):
			return nil, model.FileFault(file.Name, "does not hold the name of its log")
		case isGone: // it sorts after the marker itself
			markers = slices.DeleteFunc(markers, func(other Marker) bool { return other == marker })
		case name == "" || marked == name:
			markers = append(markers, marker)
		}
	}
	return markers, nil
}

func (m Marker) gone(key []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(m.Name + "\n" + m.ID))
	return fmt.Appendf(nil, "%s\n%x\n", m.Name, mac.Sum(nil))
}

// MarkGone frees a log's name. The log's own keys may be gone, so a key of the store
// vouches for it.
func (m Marker) MarkGone(ctx context.Context, files archive.Archive, key []byte) error {
	return put(ctx, files, nameFolder(m.Name)+m.ID+goneExtension, m.gone(key))
}
