package testserver

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// Verdict is what becomes of bytes that a client sends through a [Relay].
type Verdict string

const (
	Pass Verdict = ""
	// CutBefore ends the connection before the server has them.
	CutBefore Verdict = "before the server has it"
	// CutAfter gives them to the server, and ends the connection in place of its answer.
	CutAfter Verdict = "before the answer"
)

// Relay passes connections on loopback to a server that may move.
type Relay struct {
	// Address is 127.0.0.1:PORT.
	Address string
	target  atomic.Pointer[string]
	// open has the clients' connections.
	open     sync.Map
	accepted atomic.Int64
}

// protocol follows one connection.
type protocol interface {
	judge(sent []byte) Verdict
	// endsAnswer reports whether the server has finished once it has sent these bytes.
	endsAnswer(received []byte) bool
}

// StartRelay starts a relay that passes everything.
func StartRelay(t testing.TB, target string) *Relay {
	t.Helper()
	return startRelay(t, target, nil)
}

func startRelay(t testing.TB, target string, follow func() protocol) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	r := &Relay{Address: listener.Addr().String()}
	r.Move(target)
	var accepting, relaying sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.accepted.Add(1)
			r.open.Store(client, nil)
			relaying.Go(func() { r.relay(client, follow) })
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

// Connections counts those that clients have made, and those that are still open.
func (r *Relay) Connections() (made, open int64) {
	for range r.open.Range {
		open++
	}
	return r.accepted.Load(), open
}

func (r *Relay) relay(client net.Conn, follow func() protocol) {
	defer r.open.Delete(client)
	defer client.Close()
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		return
	}
	var p protocol
	if follow != nil {
		p = follow()
	}
	var muted atomic.Bool
	var answers sync.WaitGroup
	answers.Go(func() {
		copyWhile(client, server, func(received []byte) ([]byte, bool) {
			if muted.Load() {
				return nil, !p.endsAnswer(received)
			}
			return received, true
		})
	})
	copyWhile(server, client, func(sent []byte) ([]byte, bool) {
		verdict := Pass
		if p != nil {
			verdict = p.judge(sent)
		}
		muted.CompareAndSwap(false, verdict != Pass)
		return sent, verdict != CutBefore
	})
	answers.Wait()
}

// copyWhile writes what filter returns until that says to stop, and then closes both ends.
func copyWhile(to, from net.Conn, filter func([]byte) (passed []byte, more bool)) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 64<<10)
	for size, err := from.Read(buffer); err == nil; size, err = from.Read(buffer) {
		passed, more := filter(buffer[:size])
		if !more {
			return
		}
		if _, err := to.Write(passed); err != nil {
			return
		}
	}
}
