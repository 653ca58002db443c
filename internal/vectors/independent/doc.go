// Package independent has only tests: a second verifier and reader that follow
// docs/format.md and share no code with Lethe. If they disagree with Lethe, either
// the format has changed or the page is wrong.
package independent
