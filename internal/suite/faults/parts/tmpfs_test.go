//go:build linux

package parts

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

const namespaceVariable = "LETHE_TEST_OWN_MOUNTS"

// inOwnMounts runs the test again in a process that has a private mount namespace, and
// reports whether this is that process.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	if os.Getenv(namespaceVariable) != "" {
		return true
	}
	t.Parallel()
	var output strings.Builder
	child := exec.CommandContext(t.Context(), testkit.Must(os.Executable())(t), "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), namespaceVariable+"=1")
	child.Stdout, child.Stderr = &output, &output
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := child.Start(); err != nil {
		t.Skipf("this machine allows no private mount namespace, so no disk can be filled: %v", err)
	}
	switch err := child.Wait(); {
	case err != nil:
		t.Fatal(output.String())
	case strings.Contains(output.String(), "--- SKIP"):
		t.Skip(output.String())
	}
	t.Log(output.String())
	return false
}

// disk is a small tmpfs.
type disk struct {
	t    *testing.T
	path string
}

func newDisk(t *testing.T, mebibytes int) disk {
	t.Helper()
	d := disk{t, t.TempDir()}
	if err := syscall.Mount("tmpfs", d.path, "tmpfs", 0, fmt.Sprintf("size=%dm,nr_inodes=%d,mode=700", mebibytes, 32*mebibytes)); err != nil {
		t.Skipf("this machine allows no tmpfs in a private mount namespace: %v", err)
	}
	t.Cleanup(func() { testkit.Check(t, syscall.Unmount(d.path, syscall.MNT_DETACH)) })
	return d
}

func (d disk) at(name string) string { return filepath.Join(d.path, name) }

// fill leaves so many bytes free.
func (d disk) fill(free int) {
	d.t.Helper()
	filler := testkit.Must(os.Create(d.at("filler")))(d.t)
	defer filler.Close()
	var err error
	size, chunk := 0, make([]byte, mib)
	for written := 0; err == nil; size += written {
		written, err = filler.Write(chunk)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("the disk did not fill: %v", err)
	}
	testkit.Check(d.t, filler.Truncate(int64(max(size-free, 0))))
}

// takeInodes leaves room for so many files.
func (d disk) takeInodes(free int) {
	d.t.Helper()
	name := func(i int) string { return d.at(fmt.Sprint("filler", i)) }
	count := 0
	for ; os.WriteFile(name(count), nil, 0o600) == nil; count++ {
	}
	for i := range min(free, count) {
		testkit.Check(d.t, os.Remove(name(i)))
	}
}

func (d disk) remount(flags uintptr) {
	d.t.Helper()
	testkit.Check(d.t, syscall.Mount("tmpfs", d.path, "tmpfs", syscall.MS_REMOUNT|flags, ""))
}

// mend makes the disk writable, and gives its space back.
func (d disk) mend() {
	d.t.Helper()
	d.remount(0)
	for _, filler := range testkit.Must(filepath.Glob(d.at("filler*")))(d.t) {
		testkit.Check(d.t, os.Remove(filler))
	}
}

// diskFault is a way for a disk to fail. With each step it fails later, or not at all.
type diskFault struct {
	name   string
	causes []string
	apply  func(d disk, step int)
}

var (
	fullCauses = []string{"no space left on device", "disk is full"}
	diskFaults = []diskFault{
		{"full", fullCauses, func(d disk, step int) { d.fill(step * (step + 1) / 2 * 4096 * 3) }},
		{"out of inodes", fullCauses, disk.takeInodes},
		{"read-only", []string{"read-only file system"}, func(d disk, step int) {
			if step == 0 {
				d.remount(syscall.MS_RDONLY)
			}
		}},
	}
)

// endure repeats a command while the fault eases, until it works. It must fail at first, and
// each failure must name the cause.
func (f diskFault) endure(d disk, s shell, line string) string {
	d.t.Helper()
	for step := 0; ; step++ {
		f.apply(d, step)
		output, err := s.try(line)
		if d.mend(); err == nil && strings.Contains(output, `"state":"pending"`) {
			err = errors.New(output) // an erasure that says what it waits for
		}
		if err == nil {
			if d.t.Logf("failed %d times: %.24s", step, line); step == 0 {
				d.t.Errorf("%s: no fault was met", line)
			}
			return output
		}
		if says(d.t, err, f.causes...); step == 40 {
			d.t.Fatalf("work does not resume: %v", err)
		}
	}
}

func eachDiskFault(t *testing.T, test func(*testing.T, disk, diskFault)) {
	if inOwnMounts(t) {
		for _, fault := range diskFaults {
			t.Run(fault.name, func(t *testing.T) { test(t, newDisk(t, 8), fault) })
		}
	}
}
