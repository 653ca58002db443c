// Package released tests that today's code opens, answers from and goes on with the stores
// that each format version wrote. They are in testdata, and are never written again;
// CONTRIBUTING.md says when to add one.
package released
