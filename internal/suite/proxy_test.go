package suite

import (
	"bytes"
	"cmp"
	"net"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
)

// cut says when a proxy drops a connection.
type cut string

const (
	beforeCommit cut = "before the server has it"
	afterCommit  cut = "before the answer"
)

// proxy stands between a store and the tests' PostgreSQL.
type proxy struct {
	// database is the URL that leads through the proxy.
	database string
	// next, if set, befalls the next COMMIT.
	next atomic.Pointer[cut]
}

func newProxy(t *testing.T, database string) *proxy {
	t.Helper()
	place, listener := must(url.Parse(database))(t), must(net.Listen("tcp", "127.0.0.1:0"))(t)
	server, query := net.JoinHostPort(place.Hostname(), cmp.Or(place.Port(), "5432")), place.Query()
	query.Set("sslmode", "disable") // it has to read the statements
	place.Host, place.RawQuery = listener.Addr().String(), query.Encode()

	p := &proxy{database: place.String()}
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { p.relay(client, server) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return p
}

// preparedCommit finds the name by which a connection will run COMMIT.
var preparedCommit = regexp.MustCompile(`(stmtcache_\w+)\x00COMMIT\x00`)

func (p *proxy) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var dropAnswer atomic.Bool
	var answers sync.WaitGroup
	answers.Go(func() { forward(client, server, func([]byte) bool { return !dropAnswer.Load() }) })
	var commit []byte
	forward(server, client, func(message []byte) bool {
		if prepared := preparedCommit.FindSubmatch(message); prepared != nil {
			commit = bytes.Clone(prepared[1])
			return true
		}
		if commit == nil || !bytes.Contains(message, commit) {
			return true
		}
		next := p.next.Swap(nil)
		dropAnswer.Store(next != nil)
		return next == nil || *next == afterCommit
	})
	answers.Wait()
}

// forward copies for as long as pass allows, and then closes both ends.
func forward(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 64<<10)
	for {
		size, err := from.Read(buffer)
		if err != nil || !pass(buffer[:size]) {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
