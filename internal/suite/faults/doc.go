// Package faults runs the load of package harness while processes are killed, writes fail,
// the clock jumps and the store is changed by hand. docs/reliability.md has the method.
package faults
