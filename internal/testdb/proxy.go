package testdb

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Cut says when a [Proxy] drops a connection. The zero value is never.
type Cut string

const (
	BeforeCommit Cut = "before the server has it"
	AfterCommit  Cut = "before the answer"
)

// Proxy stands between a store and PostgreSQL, and drops connections at a COMMIT.
type Proxy struct {
	// Database is the URL that leads through the proxy.
	Database string
	decide   atomic.Pointer[func() Cut]
}

// NewProxy returns a proxy that ends with the test, once its clients have closed.
func NewProxy(t testing.TB, database string) *Proxy {
	t.Helper()
	place, err := url.Parse(database)
	if err != nil {
		t.Fatalf("start a proxy: %v", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("start a proxy: %v", err)
	}
	server, query := net.JoinHostPort(place.Hostname(), cmp.Or(place.Port(), "5432")), place.Query()
	query.Set("sslmode", "disable") // it has to read the statements
	place.Host, place.RawQuery = listener.Addr().String(), query.Encode()

	p := &Proxy{Database: place.String()}
	p.OnCommit(func() Cut { return "" })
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

// OnCommit has decide say what befalls each COMMIT.
func (p *Proxy) OnCommit(decide func() Cut) { p.decide.Store(&decide) }

// CutNext has a cut befall the next COMMIT.
func (p *Proxy) CutNext(cut Cut) {
	var done atomic.Bool
	p.OnCommit(func() Cut {
		if done.Swap(true) {
			return ""
		}
		return cut
	})
}

func (p *Proxy) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var dropAnswer atomic.Bool
	var answers sync.WaitGroup
	answers.Go(func() { answer(client, server, &dropAnswer) })
	defer answers.Wait()
	defer server.Close()

	commits := map[string]bool{}
	from := bufio.NewReader(client)
	// Only the first message has no type.
	for typeSize := 0; ; typeSize = 1 {
		header, err := from.Peek(typeSize + 4)
		if err != nil {
			return
		}
		message := make([]byte, typeSize+int(binary.BigEndian.Uint32(header[typeSize:])))
		if _, err := io.ReadFull(from, message); err != nil {
			return
		}
		if typeSize == 1 && runsCommit(message[0], message[5:], commits) {
			cut := (*p.decide.Load())()
			if cut == BeforeCommit {
				return
			}
			dropAnswer.Store(cut == AfterCommit)
		}
		if _, err := server.Write(message); err != nil {
			return
		}
	}
}

// runsCommit keeps in commits the names by which a connection has prepared COMMIT.
func runsCommit(kind byte, body []byte, commits map[string]bool) bool {
	texts := append(strings.SplitN(string(body), "\x00", 3), "")
	switch kind {
	case 'Q': // a query
		return strings.EqualFold(texts[0], "COMMIT")
	case 'P': // a statement's name and text
		commits[texts[0]] = strings.EqualFold(texts[1], "COMMIT")
	case 'B': // a portal, and the statement that it runs
		return commits[texts[1]]
	}
	return false
}

// answer copies from the server. Once drop is set it waits for the end of the
// transaction, and closes the connection in place of passing that on.
func answer(client, server net.Conn, drop *atomic.Bool) {
	defer client.Close()
	buffer := make([]byte, 64<<10)
	for {
		size, err := server.Read(buffer)
		if err != nil || drop.Load() && bytes.Contains(buffer[:size], []byte("Z\x00\x00\x00\x05")) {
			return
		}
		if !drop.Load() {
			if _, err := client.Write(buffer[:size]); err != nil {
				return
			}
		}
	}
}
