package engine

import (
	"context"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// Witnessed reads each witness's newest cosignature from the archive.
func (l *Log) Witnessed(ctx context.Context) ([]model.Cosigned, error) {
	v, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]model.Cosigned, len(l.store.witnesses))
	for i, w := range l.store.witnesses {
		last, err := v.files.CosignedUpTo(ctx, w.Witness, segment.MaxLogSize)
		if err != nil {
			return nil, err
		}
		if all[i].Witness = w.Name(); last != nil {
			all[i].Events, all[i].At = last.Size, last.At
		}
	}
	return all, nil
}
