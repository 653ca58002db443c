package testserver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// PostgresRelay stands between a store and PostgreSQL, and can cut connections at a COMMIT.
type PostgresRelay struct {
	*Relay
	// Database is the URL that leads through the relay.
	Database string
	decide   atomic.Pointer[func() Verdict]
}

// StartPostgresRelay starts a relay to the database of a URL. It cuts nothing until told to.
func StartPostgresRelay(t testing.TB, database string) *PostgresRelay {
	t.Helper()
	place, r := testkit.Must(url.Parse(database))(t), &PostgresRelay{}
	r.OnCommit(func() Verdict { return Pass })
	r.Relay = startRelay(t, net.JoinHostPort(place.Hostname(), cmp.Or(place.Port(), "5432")), func() protocol {
		return &postgresClient{relay: r, commits: map[string]bool{}}
	})
	query := place.Query()
	query.Set("sslmode", "disable") // it has to read the statements
	place.Host, place.RawQuery = r.Address, query.Encode()
	r.Database = place.String()
	return r
}

// OnCommit has decide say what befalls each COMMIT.
func (r *PostgresRelay) OnCommit(decide func() Verdict) { r.decide.Store(&decide) }

// CutNext has a cut befall the next COMMIT.
func (r *PostgresRelay) CutNext(cut Verdict) {
	var done atomic.Bool
	r.OnCommit(func() Verdict {
		if done.Swap(true) {
			return Pass
		}
		return cut
	})
}

// postgresClient follows the messages that one connection sends.
type postgresClient struct {
	relay  *PostgresRelay
	unread []byte
	// typeSize is 0 for the first message, which alone has no type.
	typeSize int
	// commits has the names by which COMMIT is prepared.
	commits map[string]bool
}

func (c *postgresClient) judge(sent []byte) Verdict {
	if c.sendsCommit(sent) {
		return (*c.relay.decide.Load())()
	}
	return Pass
}

// endsAnswer looks for ReadyForQuery, which follows the end of the transaction.
func (c *postgresClient) endsAnswer(received []byte) bool {
	return bytes.Contains(received, []byte("Z\x00\x00\x00\x05"))
}

// sendsCommit reports whether some bytes complete a message that runs COMMIT.
func (c *postgresClient) sendsCommit(sent []byte) (found bool) {
	for c.unread = append(c.unread, sent...); len(c.unread) >= c.typeSize+4; c.typeSize = 1 {
		size := c.typeSize + int(binary.BigEndian.Uint32(c.unread[c.typeSize:]))
		if size > len(c.unread) {
			break
		}
		found = c.typeSize == 1 && c.runsCommit(c.unread[0], c.unread[5:size]) || found
		c.unread = c.unread[size:]
	}
	return found
}

func (c *postgresClient) runsCommit(kind byte, body []byte) bool {
	texts := append(strings.SplitN(string(body), "\x00", 3), "")
	switch kind {
	case 'Q': // a query
		return strings.EqualFold(texts[0], "COMMIT")
	case 'P': // a statement's name and text
		c.commits[texts[0]] = strings.EqualFold(texts[1], "COMMIT")
	case 'B': // a portal, and the statement that it runs
		return c.commits[texts[1]]
	}
	return false
}
