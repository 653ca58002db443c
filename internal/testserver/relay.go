package testserver

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// Verdict is what becomes of bytes that a client sends through a [Relay].
type Verdict int

const (
	Pass Verdict = iota
	// CutBefore ends the connection before the server has them.
	CutBefore
	// CutAfter gives them to the server, and ends the connection in place of its answer.
	CutAfter
)

// Relay passes connections on loopback to a server that may move.
type Relay struct {
	// Address is 127.0.0.1:PORT.
	Address string
	target  atomic.Pointer[string]
	// open has the clients' connections.
	open sync.Map
}

// StartRelay starts a relay. judge, if it is not nil, is called for each connection, and what
// it returns for all that is read from that client.
func StartRelay(t testing.TB, target string, judge func() func(sent []byte) Verdict) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	r := &Relay{Address: listener.Addr().String()}
	r.Move(target)
	var accepting, relaying sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.open.Store(client, nil)
			relaying.Go(func() { r.relay(client, judge) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		r.Move("")
		relaying.Wait()
	})
	return r
}

// Move cuts every connection, and sends new ones to another address. With none, it cuts those too.
func (r *Relay) Move(target string) {
	r.target.Store(&target)
	for client := range r.open.Range {
		_ = client.(net.Conn).Close()
	}
}

func (r *Relay) relay(client net.Conn, judge func() func([]byte) Verdict) {
	defer r.open.Delete(client)
	defer client.Close()
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		return
	}
	verdictOn := func([]byte) Verdict { return Pass }
	if judge != nil {
		verdictOn = judge()
	}
	var muted atomic.Bool
	var answers sync.WaitGroup
	answers.Go(func() { copyWhile(client, server, func([]byte) bool { return !muted.Load() }) })
	copyWhile(server, client, func(sent []byte) bool {
		verdict := verdictOn(sent)
		muted.CompareAndSwap(false, verdict != Pass)
		return verdict != CutBefore
	})
	answers.Wait()
}

// copyWhile closes both ends when it stops.
func copyWhile(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 64<<10)
	for size, err := from.Read(buffer); err == nil && pass(buffer[:size]); size, err = from.Read(buffer) {
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
