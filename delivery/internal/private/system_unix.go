//go:build unix && !aix && !solaris

package private

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// readWithoutWaiting does not hang on a named pipe.
const readWithoutWaiting = os.O_RDONLY | syscall.O_NONBLOCK

const notOwn = "it belongs to another user"

func isOwn(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

func identity(info fs.FileInfo) (device, inode uint64) {
	stat := info.Sys().(*syscall.Stat_t)
	return uint64(stat.Dev), uint64(stat.Ino) //nolint:unconvert // their types differ between systems
}

// lock is on the directory itself, so that it leaves no file. After an error, close the
// handle: a wait that was given up then ends as soon as it has the lock.
func lock(ctx context.Context, handle *os.File) error {
	descriptor, err := handle.SyscallConn()
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		var failure error = syscall.EINTR
		closed := descriptor.Control(func(fd uintptr) {
			for errors.Is(failure, syscall.EINTR) {
				failure = syscall.Flock(int(fd), syscall.LOCK_EX)
			}
		})
		done <- errors.Join(closed, os.NewSyscallError("flock", failure))
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
