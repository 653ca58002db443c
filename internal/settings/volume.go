package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

// CheckNewKey is [Settings.CheckVolumes] for a key file that would be made. One that
// exists was put there from elsewhere, as a container's secrets are.
func (s Settings) CheckNewKey(source masterkey.Source) error {
	file, ok := source.(interface{ Path() string })
	if !ok {
		return nil
	}
	if _, err := os.Stat(file.Path()); err == nil {
		return nil
	}
	return s.CheckVolumes(Part{"master key", file.Path(), "LETHE_MASTER_KEY_URL to a key that you keep"})
}

// CheckVolumes refuses a part that would go with the container, if RequireVolume is on.
func (s Settings) CheckVolumes(parts ...Part) error {
	required, err := strconv.ParseBool(s.RequireVolume)
	if err != nil {
		return model.Invalidf("require-volume takes true or false")
	} else if !required {
		return nil
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return model.Invalidf("require-volume cannot tell what is mounted: %v", err)
	}
	for _, part := range parts {
		path, err := realPath(part.path)
		if err != nil {
			return fmt.Errorf("looking for the %s's volume: %w", part.name, err)
		}
		if place := transientPlace(mounts, path); place != "" {
			return model.Invalidf("the %s would be lost with this container, because %s is %s: mount a named volume at %s, or set %s; "+
				"for a store to throw away, set LETHE_REQUIRE_VOLUME=false", part.name, path, place, filepath.Dir(path), part.elsewhere)
		}
	}
	return nil
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		resolved, err = realPath(parent)
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

// unnamedVolume is where Docker and Podman keep a volume that has no name, and Kubernetes an emptyDir.
var unnamedVolume = regexp.MustCompile(`/[0-9a-f]{64}/_data(/|$)|/kubernetes\.io~empty-dir/`)

// transientPlace says where a path is, unless that outlasts a container.
func transientPlace(mounts []*mountinfo.Info, path string) string {
	holder := &mountinfo.Info{Mountpoint: "/"}
	for _, mount := range mounts {
		// Of two mounts at one point, the later covers the earlier.
		if strings.HasPrefix(path+"/", mount.Mountpoint+"/") && len(mount.Mountpoint) >= len(holder.Mountpoint) {
			holder = mount
		}
	}
	switch {
	case holder.Mountpoint == "/":
		return "on no volume"
	case slices.Contains([]string{"tmpfs", "ramfs", "devtmpfs"}, holder.FSType):
		return "in memory"
	case unnamedVolume.MatchString(holder.Root):
		return "on a temporary volume"
	}
	return ""
}
