// Package storage runs the load of package harness on storage that fails a write, or loses
// power. It is apart from package faults because it filters its process's system calls.
package storage
