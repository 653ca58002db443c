// Package console tests the web console and the embedded viewer: over HTTP with a clock
// that the tests move, and in Chromium against the built command.
package console
