package lethetest_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
)

// recorder keeps the failures that a guard reports.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

// expectFailures runs a guard that must report exactly these, in order.
func expectFailures(t *testing.T, guard func(testing.TB), patterns ...string) {
	t.Helper()
	r := &recorder{TB: t}
	guard(r)
	if !slices.EqualFunc(r.failures, patterns, func(failure, pattern string) bool { return regexp.MustCompile(pattern).MatchString(failure) }) {
		t.Errorf("the guard reported\n%q\nand should report\n%q", r.failures, patterns)
	}
}

// printer is the test of an example, which has none.
type printer struct {
	testing.TB
	cleanups []func()
}

func printFailures(test func(testing.TB)) {
	p := &printer{}
	test(p)
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}

func (*printer) Helper()                           {}
func (*printer) Context() context.Context          { return context.Background() }
func (*printer) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (*printer) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (p *printer) Cleanup(cleanup func())          { p.cleanups = append(p.cleanups, cleanup) }

func (p *printer) TempDir() string {
	dir, err := os.MkdirTemp("", "lethetest")
	if err != nil {
		panic(err)
	}
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
