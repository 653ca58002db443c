package forward

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/rand/v2"
	"net"
	"syscall"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/egress"
)

const (
	firstBackOff = time.Second
	maxBackOff   = 5 * time.Minute
	// maxRetryAfter bounds the wait that a receiver can ask for.
	maxRetryAfter = time.Hour
)

// failure is a receiver's, in Lethe's own words. What the receiver says could hold a personal
// value, and the network's errors hold the URL and the addresses that a name led to.
type failure struct {
	text       string
	retryAfter time.Duration
	isGone     bool
}

func (f *failure) Error() string { return f.text }

func (l *lease) noteFailure(err error) {
	l.Failures++
	wait := min(firstBackOff<<min(l.Failures-1, 16), maxBackOff)
	wait -= rand.N(wait / 4) // so that destinations which failed together do not return together
	// The errors of the database and the archive name hosts and paths.
	l.LastFailure = "the store is not available; the server's log has the cause"
	if refused, ok := errors.AsType[*failure](err); ok {
		l.LastFailure, wait = refused.text, max(wait, refused.retryAfter)
	} else if errors.Is(err, lethe.ErrDamaged) || errors.Is(err, lethe.ErrBehindArchive) {
		l.LastFailure = err.Error()
	}
	l.FailedAt = l.store.Now()
	l.RetryAt = l.FailedAt.Add(wait)
}

// networkFailure says what went wrong on the way to a receiver.
func (w way) networkFailure(err error) *failure {
	network, isNetwork := errors.AsType[net.Error](err)
	text := "the connection broke off, or the receiver speaks another protocol"
	switch {
	case errors.Is(err, egress.ErrRefused) && w.listedOnly:
		text = "without TLS, this is sent only to an address that the operator has listed in the setting egress-allow"
	case errors.Is(err, egress.ErrRefused):
		text = egress.ErrRefused.Error()
	case has[*net.DNSError](err):
		text = "the receiver's name does not resolve"
	case errors.Is(err, syscall.ECONNREFUSED):
		text = "the receiver refused the connection"
	case errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH):
		text = "there is no route to the receiver"
	case has[x509.UnknownAuthorityError](err):
		text = "the receiver's certificate is from an unknown authority; give the destination its CA"
	case has[x509.HostnameError](err):
		text = "the receiver's certificate is for another name"
	case has[*tls.CertificateVerificationError](err):
		text = "the receiver's certificate has expired, or is not valid"
	case isNetwork && network.Timeout():
		text = "the receiver did not answer within " + requestTimeout.String()
	case isAlert(err):
		text = "the receiver refused TLS; it may want a client certificate"
	}
	return &failure{text: text}
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func isAlert(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "remote error"
}
