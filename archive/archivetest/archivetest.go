// Package archivetest checks that a back end keeps the contract of
// [archive.Archive] and, if it is one, of [archive.Deleter].
package archivetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/lethe/lethe/archive"
)

// Run runs the suite. open returns an empty archive, and is called for each test.
func Run(t *testing.T, open func(t *testing.T) archive.Archive) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"a file reads back", suite.readsBack},
		{"a missing file", suite.missing},
		{"a name is taken once", suite.takenOnce},
		{"one of many writers wins", suite.oneWinner},
		{"an unfinished file is not seen", suite.unfinished},
		{"content shorter than its size", suite.short},
		{"bad names", suite.badNames},
		{"a listing", suite.listing},
		{"a long listing", suite.longListing},
		{"an ended context", suite.ended},
		{"a deletion", suite.deletion},
		{"a deletion of no file", suite.deletionOfNothing},
		{"a deletion during a listing", suite.deletionWhileListing},
		{"a refused deletion", suite.refusedDeletion},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, open(t)}) })
	}
}

type suite struct {
	*testing.T
	files archive.Archive
}

func (s suite) tryPut(name string, content []byte) error {
	return s.files.Put(s.Context(), name, bytes.NewReader(content), int64(len(content)))
}

func (s suite) put(name string, content []byte) {
	s.Helper()
	if err := s.tryPut(name, content); err != nil {
		s.Fatalf("Put(%q): %v", name, err)
	}
}

func (s suite) wantContent(name string, want []byte) {
	s.Helper()
	file, err := s.files.Get(s.Context(), name)
	if err != nil {
		s.Fatalf("Get(%q): %v", name, err)
	}
	defer file.Close()
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, want) {
		s.Errorf("%s reads as %d bytes that are not the %d stored; error %v", name, len(got), len(want), err)
	}
}

func (s suite) wantMissing(name string) {
	s.Helper()
	file, err := s.files.Get(s.Context(), name)
	if err == nil {
		file.Close()
	}
	if !errors.Is(err, fs.ErrNotExist) {
		s.Errorf("Get(%q) gives %v, want fs.ErrNotExist", name, err)
	}
}

func (s suite) list(folder string) (names []string) {
	s.Helper()
	for file, err := range s.files.List(s.Context(), folder) {
		if err != nil || file.Modified.IsZero() {
			s.Errorf("List(%q) yields %+v, %v", folder, file, err)
		}
		names = append(names, file.Name)
	}
	return names
}

func (s suite) wantList(folder string, want ...string) {
	s.Helper()
	if got := s.list(folder); !slices.Equal(got, want) {
		s.Errorf("List(%q) = %q, want %q", folder, got, want)
	}
}

// large is past the size at which S3 clients switch to multipart uploads.
const large = 17 << 20

func noise(size int, seed byte) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content) // never fails
	return content
}

func (s suite) readsBack() {
	for name, size := range map[string]int{"top": 0, "a/b/c/deep": 1, "a/large": large} {
		s.put(name, noise(size, 1))
		s.wantContent(name, noise(size, 1))
	}
}

func (s suite) missing() {
	s.wantMissing("top")
	s.wantList("a/")
	s.put("a/bc", nil)
	s.wantMissing("a/b")
}

func (s suite) takenOnce() {
	first := []byte("first")
	s.put("a/b", first)
	for _, content := range [][]byte{first, nil, noise(large, 2)} {
		if err := s.tryPut("a/b", content); !errors.Is(err, fs.ErrExist) {
			s.Errorf("a second Put of %d bytes gives %v, want fs.ErrExist", len(content), err)
		}
		s.wantContent("a/b", first)
	}
	s.wantList("a/", "a/b")
}

func (s suite) oneWinner() {
	const size = 64 << 10
	var results [8]error
	var writers sync.WaitGroup
	for i := range results {
		writers.Go(func() { results[i] = s.tryPut("new/folder/file", noise(size, byte(i))) })
	}
	writers.Wait()
	winner := slices.Index(results[:], nil)
	if winner < 0 {
		s.Fatalf("no writer won: %v", results)
	}
	for i, err := range results {
		if i != winner && !errors.Is(err, fs.ErrExist) {
			s.Errorf("writer %d won, and writer %d gets %v, want fs.ErrExist", winner, i, err)
		}
	}
	s.wantContent("new/folder/file", noise(size, byte(winner)))
}

func (s suite) unfinished() {
	content, feed := io.Pipe()
	result := make(chan error)
	go func() {
		err := s.files.Put(s.Context(), "a/b", content, 8)
		_ = content.Close() // frees a Write that Put never read
		result <- err
	}()
	if _, err := feed.Write([]byte("half")); err != nil {
		s.Errorf("Put did not read its content: %v", err)
	}
	s.wantMissing("a/b")
	s.wantList("a/")
	feed.CloseWithError(iotest.ErrTimeout)
	if err := <-result; err == nil || errors.Is(err, fs.ErrExist) {
		s.Errorf("Put of content that fails gives %v", err)
	}
	s.wantMissing("a/b")
	s.put("a/b", []byte("complete"))
	s.wantContent("a/b", []byte("complete"))
}

func (s suite) short() {
	if err := s.files.Put(s.Context(), "a/b", strings.NewReader("half"), 8); err == nil {
		s.Error("Put of 4 bytes as a file of 8 succeeds")
	}
	s.wantMissing("a/b")
}

func (s suite) badNames() {
	for _, name := range []string{"", "a/", "a//b", "a/./b", "a/../b", "../b"} {
		if err := s.tryPut(name, nil); err == nil || errors.Is(err, fs.ErrExist) {
			s.Errorf("Put(%q) gives %v, want a refusal", name, err)
		}
	}
	// A back end may refuse such a name, but may not store it and hide it.
	if s.tryPut("c/.d", nil) == nil {
		s.wantList("c/", "c/.d")
	}
}

func (s suite) listing() {
	// '-' and '.' sort before '/', and '0' after it.
	sorted := []string{"a/B", "a/b-1", "a/b.x", "a/b/c", "a/b/d/e", "a/b0", "a/c"}
	for _, name := range slices.Backward(append([]string{"a-1/b", "ab", "b/a"}, sorted...)) {
		s.put(name, nil)
	}
	s.wantList("a/", sorted...)
	s.wantList("a/b/", "a/b/c", "a/b/d/e")
	s.wantList("c/")
	for stop := range sorted {
		var got []string
		for file, err := range s.files.List(s.Context(), "a/") {
			if got = append(got, file.Name); err != nil || len(got) > stop {
				break
			}
		}
		if !slices.Equal(got, sorted[:stop+1]) {
			s.Errorf("a listing that is stopped yields %q, want %q", got, sorted[:stop+1])
		}
	}
}

func (s suite) longListing() {
	if testing.Short() {
		s.Skip("stores 1,010 files")
	}
	// S3 lists 1,000 names a page.
	names := make([]string, 1010)
	for i := range names {
		names[i] = fmt.Sprintf("a/%04d", i)
	}
	var writers sync.WaitGroup
	for share := range slices.Chunk(names, 64) {
		writers.Go(func() {
			for _, name := range share {
				if err := s.tryPut(name, nil); err != nil {
					s.Errorf("Put(%q): %v", name, err)
				}
			}
		})
	}
	writers.Wait()
	if got := s.list("a/"); !slices.Equal(got, names) {
		s.Errorf("the listing's %d names are not the %d stored, in order", len(got), len(names))
	}
}

func (s suite) ended() {
	s.put("a/b", nil)
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	if err := s.files.Put(ctx, "a/c", strings.NewReader("c"), 1); !errors.Is(err, context.Canceled) {
		s.Errorf("Put gives %v", err)
	}
	if _, err := s.files.Get(ctx, "a/b"); !errors.Is(err, context.Canceled) {
		s.Errorf("Get gives %v", err)
	}
	// A listing that ended in silence would pass for an empty folder.
	var yielded []error
	for _, err := range s.files.List(ctx, "a/") {
		yielded = append(yielded, err)
	}
	if len(yielded) != 1 || !errors.Is(yielded[0], context.Canceled) {
		s.Errorf("List yields %v, want one error", yielded)
	}
}
