package segment

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/zstd"
)

const snapshotExtension = ".snapshot.zst"

// Snapshot is a file of the rows of projections, a record for each row.
type Snapshot struct {
	DataFile
	// Projections gives the version of each projection in it.
	Projections map[string]int `json:"projections"`

	name string
}

// WriteSnapshot stores the lines that write gives, in whatever number. The file is
// named by its hash, so it is spooled first; its personal values are sealed.
func (f Files) WriteSnapshot(ctx context.Context, write func(line func(string) error) error) (file DataFile, err error) {
	spool, err := os.CreateTemp("", "lethe-snapshot-")
	if err != nil {
		return file, err
	}
	defer func() { err = errors.Join(err, spool.Close(), os.Remove(spool.Name())) }()
	hash := sha256.New()
	packer, err := zstd.NewWriter(io.MultiWriter(spool, hash), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	if err != nil {
		return file, err
	}
	err = write(func(line string) error {
		_, err := io.WriteString(packer, line+"\n")
		return err
	})
	if err = errors.Join(err, packer.Close()); err != nil {
		return file, err
	}
	file.SHA256 = hex.EncodeToString(hash.Sum(nil))
	if file.Size, err = spool.Seek(0, io.SeekCurrent); err != nil {
		return file, err
	}
	// A file of that name has that content, which is checked when it is read back.
	err = f.Archive.Put(ctx, f.dataName(file, snapshotExtension), io.NewSectionReader(spool, 0, file.Size), file.Size)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return file, fmt.Errorf("writing to the archive: %w", err)
	}
	return file, f.ReadSnapshot(ctx, &Snapshot{DataFile: file, name: f.dataName(file, snapshotExtension)}, nil)
}

// ReadSnapshot gives line, if there is one, each line of a snapshot. The file's hash
// is known only at its end, so after an error nothing that was read may be kept.
func (f Files) ReadSnapshot(ctx context.Context, snapshot *Snapshot, line func(string) error) error {
	name := snapshot.name
	file, err := open(ctx, f.Archive, name)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	content := bufio.NewReader(io.TeeReader(io.LimitReader(file, snapshot.Size+1), hash))
	var lineErr error
	if line != nil {
		lineErr = eachLine(content, line)
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return fmt.Errorf("reading the archive: %w", err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != snapshot.SHA256 {
		return changedFile(name)
	}
	return lineErr
}

func eachLine(packed io.Reader, line func(string) error) error {
	content, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFileBytes))
	if err != nil {
		return err
	}
	defer content.Close()
	lines := bufio.NewScanner(content)
	lines.Buffer(nil, maxFileBytes)
	for lines.Scan() {
		if err := line(lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}
