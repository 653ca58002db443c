package segment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
)

const (
	// lateFolder is among the data, because its files are deleted too.
	lateFolder   = "data/late"
	maxLateBytes = 64 << 20
)

func lateName(notice *ErasureNotice) string {
	return fmt.Sprintf("%d-%d.late", notice.LateUntil.UnixMicro(), notice.Seq)
}

// lateEnvelope hides from the archive's readers that two erasures had an alias in common.
func lateEnvelope(logID string, key *seal.Key, notice *ErasureNotice) seal.Envelope {
	return seal.Envelope{LogID: logID, Owners: []seal.Owner{{ID: "late", Key: key}}, Binding: seal.AppendField(seal.AppendField(nil, "lethe late v1"), lateName(notice))}
}

// PutLate stores the late hashes of an erasure, unless they are there.
func (f Files) PutLate(ctx context.Context, key *seal.Key, notice *ErasureNotice, hashes []string) error {
	sealed, err := lateEnvelope(f.Origin.LogID, key, notice).SealSalted([]byte(strings.Join(hashes, "\n")))
	if err != nil {
		return err
	}
	// Another attempt's file has another salt, which put takes for a fault.
	if err := put(ctx, f.Archive, f.folder(lateFolder)+lateName(notice), sealed); !errors.Is(err, model.ErrDamaged) {
		return err
	}
	return nil
}

// LateFiles are the files of late hashes of every epoch.
type LateFiles struct {
	files Files
	// byBase has the whole names for each last part.
	byBase map[string][]string
}

// ListLate lists the files of late hashes.
func (f Files) ListLate(ctx context.Context) (LateFiles, error) {
	listed := LateFiles{f, map[string][]string{}}
	for epoch := range f.epochs() {
		for file, err := range f.Archive.List(ctx, epoch.folder(lateFolder)) {
			if err != nil {
				return listed, fmt.Errorf("listing the archive: %w", err)
			}
			listed.byBase[path.Base(file.Name)] = append(listed.byBase[path.Base(file.Name)], file.Name)
		}
	}
	return listed, nil
}

// Open returns an erasure's hashes, or none if it has no file that opens with the key.
func (l LateFiles) Open(ctx context.Context, key *seal.Key, notice *ErasureNotice) ([]string, error) {
	for _, name := range l.byBase[lateName(notice)] {
		sealed, err := read(ctx, l.files.Archive, name, maxLateBytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if plain, err := lateEnvelope(l.files.Origin.LogID, key, notice).OpenSalted(sealed); err == nil {
			return strings.Fields(string(plain)), nil
		}
	}
	return nil, nil
}

// DeleteLate deletes the files whose window has ended, apart from those that are locked.
func (f Files) DeleteLate(ctx context.Context, deleter archive.Deleter, now time.Time) error {
	listed, err := f.ListLate(ctx)
	for base, names := range listed.byBase {
		digits, _, _ := strings.Cut(base, "-")
		if until, unread := strconv.ParseInt(digits, 10, 64); unread != nil || until > now.UnixMicro() {
			continue
		}
		for _, name := range names {
			if err := remove(ctx, deleter, name); err != nil && !errors.Is(err, archive.ErrLocked) {
				return err
			}
		}
	}
	return err
}
