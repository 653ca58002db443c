//go:build unix

package settings

import (
	"os"
	"syscall"

	"github.com/lethe/lethe/internal/model"
)

// CheckOwner keeps root from writing to another user's store, as after a sudo without
// its -u. The new files would be root's, and that user's server could not read them.
func CheckOwner(parts ...Part) error {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, part := range parts {
		info, err := os.Stat(part.path)
		if err != nil {
			continue // opening the store makes it, or says why not
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
			return model.Invalidf("the %s belongs to user %d, who could not read what root adds: run this with sudo -u '#%[2]d', or chown the store",
				part.name, stat.Uid)
		}
	}
	return nil
}
