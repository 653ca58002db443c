//go:build !unix || aix || solaris

package private

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

const readWithoutWaiting = os.O_RDONLY

const notOwn = "who may read it cannot be checked on this system"

func isOwn(fs.FileInfo) bool { return false }

func identity(fs.FileInfo) (device, inode uint64) { return 0, 0 }

func lock(context.Context, *os.File) error { return errors.ErrUnsupported }
