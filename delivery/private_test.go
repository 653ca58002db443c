//go:build unix

package delivery

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

func TestWhatOthersCouldReadIsRefused(t *testing.T) {
	link := func(path string) error {
		return errors.Join(os.Rename(path, path+".real"), os.Symlink(filepath.Base(path)+".real", path))
	}
	mode := func(mode fs.FileMode) func(string) error {
		return func(path string) error { return os.Chmod(path, mode) }
	}
	giveAway := func(path string) error { return os.Chown(path, os.Geteuid()+1, -1) }
	eachApp(t, func(t *testing.T, a *app) {
		for _, test := range []struct {
			mutation, want string
			spoil          func(path string) error
		}{
			{"dir-mode", "mode is 0750", mode(0o750)},
			{"dir-sticky", "mode is 0777", mode(fs.ModeSticky | 0o777)},
			{"dir-link", "symbolic link", link},
			{"dir-owner", "another user", giveAway},
			{"dir-file", "not a directory", func(path string) error { return errors.Join(os.RemoveAll(path), os.WriteFile(path, nil, 0o700)) }},
			{"file-mode", "mode is 0640", mode(0o640)},
			{"file-link", "symbolic link", link},
			{"file-owner", "another user", giveAway},
			{"file-pipe", "not a regular file", func(path string) error { return errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o600)) }},
		} {
			t.Run(test.mutation, func(t *testing.T) {
				a.t, a.dir = t, filepath.Join(t.TempDir(), "private")
				a.allowRandomness()
				path := a.done(a.issue(test.mutation)).File
				secret := a.secretIn(filepath.Base(path))
				mutations := []string{test.mutation}
				if strings.HasPrefix(test.mutation, "dir") {
					path, mutations = a.dir, append(mutations, "new")
				}
				if err := test.spoil(path); errors.Is(err, fs.ErrPermission) {
					t.Skip("only root can give a file away")
				} else {
					testkit.Check(t, err)
				}
				a.forbidRandomness()
				a.dir += "/" // which would make the system follow a link
				for _, mutation := range mutations {
					for _, call := range []func(string) (Delivery, error){a.issue, a.acknowledge} {
						if _, err := call(mutation); !errors.Is(err, ErrUnsafe) || !strings.Contains(err.Error(), test.want) {
							t.Errorf("got %v, want %q", err, test.want)
						}
					}
				}
				a.expectOnce(test.mutation, secret, 0)
			})
		}
	})
}

func TestTheDirectoryAndTheFileArePrivateWhateverTheUmask(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		defer syscall.Umask(syscall.Umask(0))
		for path, want := range map[string]fs.FileMode{a.done(a.issue("m")).File: 0o600, a.dir: 0o700} {
			info, err := os.Stat(path)
			if testkit.Check(t, err); info.Mode().Perm() != want {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
		}
	})
}

func TestTheWaitForADirectoryEndsWithItsContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "private")
	testkit.Check(t, os.Mkdir(path, 0o700))
	held, err := openDirectory(t.Context(), path)
	testkit.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := openDirectory(ctx, path); !errors.Is(err, context.Canceled) {
		t.Fatalf("opening a locked directory gave %v", err)
	}
	held.Close()
	next, err := openDirectory(t.Context(), path)
	testkit.Check(t, err)
	next.Close()
}
