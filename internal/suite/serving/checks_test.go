package serving

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
)

// patience ends a test that would otherwise hang.
const patience = time.Minute

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q is in %q", part, text[max(at-200, 0):min(at+200, len(text))])
		}
	}
}

// eventually is for what another goroutine or process gives no signal of.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// atOnce makes so many calls together.
func atOnce(t *testing.T, count int, call func(i int) (answer, error)) []answer {
	t.Helper()
	answers, failures := make([]answer, count), make([]error, count)
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { answers[i], failures[i] = call(i) })
	}
	calls.Wait()
	for _, err := range failures {
		testkit.Check(t, err)
	}
	return answers
}
