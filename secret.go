package lethe

import "context"

// DeriveKey returns a key for one purpose, such as signing tokens. Every process that has
// the master key gets the same one, and the database alone does not give it.
func (s *Store) DeriveKey(purpose string) [32]byte { return s.engine.DeriveKey(purpose) }

// PutSecret keeps a secret of up to 16 KiB that must be read back, such as a client secret,
// wrapped by the master key as every key is. The id that it returns is safe in an event.
func (t *Tx) PutSecret(ctx context.Context, secret []byte) (id string, err error) {
	return t.engine.PutSecret(ctx, secret)
}

// DestroySecret destroys a secret from [Tx.PutSecret].
func (t *Tx) DestroySecret(ctx context.Context, id string) error {
	return t.engine.DestroySecret(ctx, id)
}

// ReadSecret returns a secret from [Tx.PutSecret], or [ErrKeyLost].
func (l *Log) ReadSecret(ctx context.Context, id string) ([]byte, error) {
	return l.engine.ReadSecret(ctx, id)
}
