package harness

import (
	"os"
	"strconv"
	"testing"
)

// Setting returns the number in the variable LETHE_SOAK_<name>, by which `make soak` asks for
// a long run, or else that of the short one.
func Setting(t testing.TB, name string, short int) int {
	t.Helper()
	text := os.Getenv("LETHE_SOAK_" + name)
	if text == "" {
		return short
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		t.Fatalf("LETHE_SOAK_%s must be a whole number, and is %q", name, text)
	}
	return number
}

// Seed returns the seed that was asked for, or 1.
func Seed(t testing.TB) uint64 { return uint64(Setting(t, "SEED", 1)) }
