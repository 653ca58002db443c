package serving

import (
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
)

// patience ends a test that would otherwise hang.
const patience = time.Minute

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
