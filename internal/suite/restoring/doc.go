// Package restoring tests backups, restores, recovery and the changing of keys, on both
// databases. It has only tests.
package restoring
