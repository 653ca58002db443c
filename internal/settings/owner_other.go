//go:build !unix

package settings

// CheckOwner has nothing to check where files take their permissions from their directory.
func CheckOwner(...Part) error { return nil }
