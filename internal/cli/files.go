package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// writeWhole makes or replaces a file, with mode 0600. If write fails, what was
// at path is untouched.
func writeWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A device or a named pipe must be written to, not replaced.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return both(writeBuffered(file, write), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".lethe-partial-")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("writing %s: %w", path, failed.Err)
	} else if err != nil {
		return err
	}
	if err = writeBuffered(temp, write); err == nil {
		err = temp.Sync()
	}
	if err = cmp.Or(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return both(err, os.Remove(temp.Name()))
	}
	return nil
}

func writeBuffered(file *os.File, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(file, bufferSize)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readLines reads a small text file that may have been through an editor or a
// mail. Each line comes back trimmed and ending in a line feed.
func readLines(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return "", err
	}
	var text strings.Builder
	for line := range strings.Lines(lineEnds.Replace(strings.TrimSpace(string(content)))) {
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	return text.String(), nil
}
