package archivetest

import (
	"context"
	"errors"

	"github.com/lethe/lethe/archive"
)

func (s suite) deleter() archive.Deleter {
	deleter, ok := s.files.(archive.Deleter)
	if !ok {
		s.Skip("the back end is no archive.Deleter")
	}
	return deleter
}

func (s suite) delete(name string) {
	s.Helper()
	if err := s.deleter().Delete(s.Context(), name); err != nil {
		s.Fatalf("Delete(%q): %v", name, err)
	}
}

func (s suite) deletion() {
	for _, name := range []string{"a/b", "a/bc", "a/c"} {
		s.put(name, []byte(name))
	}
	s.delete("a/b")
	s.wantMissing("a/b")
	s.wantList("a/", "a/bc", "a/c")
	s.wantContent("a/bc", []byte("a/bc"))
	s.delete("a/b")
	s.put("a/b", []byte("again"))
	s.wantContent("a/b", []byte("again"))
}

func (s suite) deletionOfNothing() {
	s.delete("a/b")
	s.put("a/b/c", nil)
	s.delete("a/b")
	s.delete("a/d")
	s.wantList("a/", "a/b/c")
}

func (s suite) deletionWhileListing() {
	for _, name := range []string{"a/1", "a/2", "a/3"} {
		s.put(name, nil)
	}
	var last string
	for file, err := range s.files.List(s.Context(), "a/") {
		if err != nil {
			s.Fatalf("List: %v", err)
		}
		s.delete("a/2")
		last = file.Name
	}
	if last != "a/3" {
		s.Errorf("the listing ends at %q", last)
	}
}

func (s suite) refusedDeletion() {
	s.put("a/b", nil)
	for _, name := range []string{"", "a/", "a//b", "a/./b", "c/../a/b"} {
		if err := s.deleter().Delete(s.Context(), name); err == nil {
			s.Errorf("Delete(%q) succeeds", name)
		}
	}
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	if err := s.deleter().Delete(ctx, "a/b"); !errors.Is(err, context.Canceled) {
		s.Errorf("Delete with an ended context gives %v", err)
	}
	s.wantList("a/", "a/b")
}
