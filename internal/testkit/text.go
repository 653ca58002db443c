package testkit

import (
	"strings"
	"testing"
)

// Contains fails the test unless a text has every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000s", part, text)
		}
	}
}

// Lacks fails the test if a text has any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q is in %q", part, text[max(at-200, 0):min(at+200, len(text))])
		}
	}
}
