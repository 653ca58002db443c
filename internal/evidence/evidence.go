// Package evidence writes and checks what proves something with no store at hand: bundles
// and receipts. docs/evidence-format.md specifies them.
package evidence

import (
	"errors"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// trustedKey returns the caller's key, or nil if the evidence's own will do.
func trustedKey(options model.VerifyOptions) (*tree.Verifier, error) {
	switch {
	case options.PublicKey != "":
		return tree.NewVerifier(options.PublicKey)
	case options.AcceptOwnKey:
		return nil, nil
	}
	return nil, model.Invalidf("give the log's public key: the one that the evidence holds proves nothing about who made it")
}

// conclude drops all that was claimed if err is a fault.
func conclude(report model.Report, err error) (model.Report, error) {
	if fault, ok := errors.AsType[*model.Fault](err); ok {
		return model.Report{Faults: []model.Fault{*fault}}, nil
	} else if err != nil {
		return model.Report{}, err
	}
	report.OK, report.Faults = true, []model.Fault{}
	return report, nil
}

func faultf(format string, args ...any) error { return model.EventFault(0, format, args...) }
