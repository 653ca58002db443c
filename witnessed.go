package lethe

import "context"

// Witnessed says how much of the log each of [Options.Witnesses] has cosigned, by the archive
// and without asking it. The time is zero for one that has cosigned nothing.
func (l *Log) Witnessed(ctx context.Context) ([]Cosigned, error) { return l.engine.Witnessed(ctx) }
