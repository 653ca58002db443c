// Package forwarding tests the package forward on both databases, with receivers on loopback.
package forwarding
