// Package report writes one self-contained HTML page about a log in a period, for an auditor:
// the policy and its changes, prunes, erasures, holds, who read personal data, and the result
// of a verification. It opens nothing that is sealed, so the page holds nothing personal.
package report

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lethe/lethe"
)

// Options say what a report covers.
type Options struct {
	// Since is the period's start, and Until the first moment after it. Zero is no bound.
	Since, Until time.Time
	// Verify adjusts the verification, which is of the whole log whatever the period.
	Verify lethe.VerifyOptions
}

func (o Options) covers(at time.Time) bool {
	return !at.Before(o.Since) && (o.Until.IsZero() || at.Before(o.Until))
}

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string

	pageTemplate = template.Must(template.New("").Funcs(template.FuncMap{
		"time":   func(at time.Time) string { return at.UTC().Format(time.DateTime) },
		"number": humanize.Comma,
		"style":  func() template.CSS { return template.CSS(style) },
		"policy": ContentSecurityPolicy,
	}).Parse(pageText))
)

// ContentSecurityPolicy allows the page its own style and nothing else. The page carries it,
// and a server should also send it as a header.
func ContentSecurityPolicy() string {
	hash := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

// Write verifies the log, writes the page and returns the verification. A log with faults
// gets a page that lists them. Nothing is written until all has been read.
func Write(ctx context.Context, w io.Writer, log *lethe.Log, options Options) (lethe.Report, error) {
	if !options.Until.IsZero() && !options.Since.Before(options.Until) {
		return lethe.Report{}, fmt.Errorf("%w: a report's period must start before it ends", lethe.ErrInvalid)
	}
	verified, err := log.Verify(ctx, options.Verify)
	if err != nil {
		return verified, err
	}
	p := &page{Options: options, Log: log.Name(), PublicKey: log.PublicKey(), Made: log.Store().Now(), Verified: verified}
	if err := p.gather(ctx, log); err != nil && (verified.OK || ctx.Err() != nil) {
		return verified, err
	} else if err != nil {
		p.Unread = err.Error()
	}
	return verified, pageTemplate.Execute(w, p)
}
