package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/lethe/lethe/internal/server/gate"
)

const (
	// drainTimeout is how long requests under way may take once the server is to stop.
	drainTimeout   = 25 * time.Second
	maxConnections = 8192
)

// Serve answers requests and does background work until ctx ends. It then finishes the
// requests under way. With a certificate it speaks TLS.
func (s *Server) Serve(ctx context.Context, listener net.Listener, certificate *Certificate) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	if !s.options.NoBackground {
		running.Go(func() { s.workInBackground(ctx) })
	}
	return answer(ctx, s.Gate, s.logger, listener, certificate)
}

func answer(ctx context.Context, g *gate.Gate, logger *slog.Logger, listener net.Listener, certificate *Certificate) error {
	server := &http.Server{
		Handler: g, ErrorLog: log.New(connectionErrors{logger}, "", 0), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	listener = netutil.LimitListener(listener, maxConnections)
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		<-ctx.Done()
		g.Drain()
		logger.Info("stopping")
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if server.Shutdown(draining) != nil {
			logger.Warn("requests were cut off, because they did not finish in time")
			_ = server.Close()
		}
	})
	var err error
	if certificate == nil {
		err = server.Serve(listener)
	} else {
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return certificate.current(g.Now(), logger), nil
		}}
		err = server.ServeTLS(listener, "", "")
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// connectionErrors logs net/http's own messages without the callers' addresses.
type connectionErrors struct{ logger *slog.Logger }

var addresses = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+|\[[^]]+\]):\d+`)

func (c connectionErrors) Write(line []byte) (int, error) {
	c.logger.Warn("connection", "error", addresses.ReplaceAllString(strings.TrimSpace(string(line)), "(address)"))
	return len(line), nil
}

// Certificate is a TLS certificate whose files are read again every minute, so that a
// renewal needs no restart.
type Certificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	loaded *tls.Certificate
	readAt time.Time
}

// LoadCertificate reads a PEM certificate and its key.
func LoadCertificate(certFile, keyFile string) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile}
	return c, c.load()
}

func (c *Certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("reading the TLS certificate and its key: %w", err)
	}
	c.loaded = &pair
	return nil
}

func (c *Certificate) current(now time.Time, logger *slog.Logger) *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.readAt).Abs() >= time.Minute {
		c.readAt = now
		if err := c.load(); err != nil {
			logger.Error("the last certificate stays in use", "error", err.Error())
		}
	}
	return c.loaded
}
