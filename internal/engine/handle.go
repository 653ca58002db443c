package engine

// Handle is embedded in the root package's Store. Through it the command and the server
// reach the few operations that only they need, and that are no part of the public API.
type Handle struct{ store *Store }

// Handle returns the store's handle.
func (s *Store) Handle() Handle { return Handle{s} }

func (h Handle) opened() *Store { return h.store }

// Of returns the engine of a public Store.
func Of(public interface{ opened() *Store }) *Store { return public.opened() }
