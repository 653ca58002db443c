package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/lethe/lethe/delivery/internal/ledger"
	"github.com/lethe/lethe/delivery/internal/private"
	"github.com/lethe/lethe/internal/durable"
)

const (
	fileVersion    = 1
	maxSecretBytes = 64 << 10
	// maxFileBytes has room for a secret whose every byte JSON escapes.
	maxFileBytes = 7 * maxSecretBytes
)

// directory is locked. A change that fails may have been made all the same.
type directory interface {
	Read(name string, limit int64) ([]byte, error)
	Write(name string, content io.Reader) error
	Rename(from, to string) error
	Remove(name string) error
	Close()
}

func openDirectory(ctx context.Context, path string) (directory, error) {
	dir, err := private.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return dir, nil
}

// file is what the recipient reads. Only its name ever changes.
type file struct {
	Version    int    `json:"version"`
	Mutation   string `json:"mutation"`
	Kind       string `json:"kind"`
	ID         string `json:"id,omitempty"`
	Secret     string `json:"secret"`
	Parameters string `json:"parameters"`
	Digest     string `json:"digest"`

	stage ledger.Stage
}

func (f *file) name() string { return f.stage.Of(f.Mutation) }

func (f *file) digest(l *ledger.Ledger) string {
	return l.Digest("delivery", f.Mutation, f.Kind, f.Parameters, f.ID, f.Secret)
}

// readFiles returns the files of a mutation, and trusts only those that were made under
// the ledger's key.
func readFiles(dir directory, l *ledger.Ledger, mutation string) (files []*file, err error) {
	// What a crash left half written was never stored, and never shown to anyone.
	if err := dir.Remove(durable.TempPrefix + ledger.Pending.Of(mutation)); err != nil {
		return nil, err
	}
	for _, stage := range ledger.Stages {
		content, err := dir.Read(stage.Of(mutation), maxFileBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// The decoder's own error could quote the secret.
		f := &file{stage: stage}
		if json.Unmarshal(content, f) != nil || f.Version != fileVersion || f.Mutation != mutation || f.Digest != f.digest(l) {
			return nil, ledger.Damaged(mutation, fmt.Sprintf("the file %s was changed, or was written for another database", stage.Of(mutation)))
		}
		files = append(files, f)
	}
	return files, nil
}
