package settings

import (
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestWhatOutlastsAContainer(t *testing.T) {
	mounts := []*mountinfo.Info{
		{Mountpoint: "/", Root: "/", FSType: "overlay"},
		{Mountpoint: "/data/cache", Root: "/", FSType: "tmpfs"},
		{Mountpoint: "/data", Root: "/var/lib/docker/volumes/lethe/_data", FSType: "ext4"},
		{Mountpoint: "/unnamed", Root: "/var/lib/docker/volumes/" + strings.Repeat("3f", 32) + "/_data", FSType: "ext4"},
		{Mountpoint: "/pod", Root: "/var/lib/kubelet/pods/7/volumes/kubernetes.io~empty-dir/data", FSType: "xfs"},
		{Mountpoint: "/covered", Root: "/", FSType: "ext4"},
		{Mountpoint: "/covered", Root: "/", FSType: "tmpfs"},
	}
	for path, want := range map[string]string{
		"/data":                  "",
		"/data/keys/master.key":  "",
		"/master.key":            "on no volume",
		"/database/lethe.db":     "on no volume",
		"/data/cache/master.key": "in memory",
		"/covered/master.key":    "in memory",
		"/unnamed/master.key":    "on a temporary volume",
		"/pod/master.key":        "on a temporary volume",
	} {
		if got := transientPlace(mounts, path); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}
