package forwarding

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func TestRsyslogReadsEachEventAsOneMessage(t *testing.T) {
	for name, withTLS := range map[string]bool{"tcp": false, "tls": true} {
		t.Run(name, func(t *testing.T) {
			r := onPostgres(t)
			rsyslog := testserver.StartRsyslog(t, withTLS)
			spec := forward.Spec{Name: "logs", Kind: forward.Syslog, URL: rsyslog.Address, Personal: true}
			if withTLS {
				spec.CA, spec.Secret = rsyslog.Certificate, rsyslog.Certificate+rsyslog.Key
			}
			r.create(spec)
			r.append(awkwardEvents()...)
			r.fill(50)
			r.round()
			r.round()
			testkit.Equal(t, "the failure", r.get("logs").LastFailure, "")
			got, stored := rsyslog.Messages(t), r.search("")
			testkit.Equal(t, "messages", len(got), len(stored))
			for i, message := range got {
				testkit.Equal(t, "the event", gjson.Parse(message.Text).Value(), stored[i].Value())
				testkit.Equal(t, "text other than printable ASCII", strings.ContainsFunc(message.Text, func(r rune) bool { return r < ' ' || r > '~' }), false)
				testkit.Equal(t, "the header", []string{message.Version, message.Priority, message.App, message.Process, message.Data}, []string{"1", "audit.info", "lethe", "default", "-"})
			}
			testkit.Equal(t, "the id of an awkward action", got[1].ID, "-")
			testkit.Equal(t, "a time far ahead", got[3].Time[:19], r.start.UTC().Format("2006-01-02T15:04:05"))
			testkit.Equal(t, "a time and an id", got[4].Time+" "+got[4].ID, "2026-03-01T09:30:00.123456Z member.added")

			if withTLS {
				r.change("logs", forward.Change{Secret: new("")})
				r.round()
				testkit.Equal(t, "the state without a client certificate", r.get("logs").State, forward.Failing)
			}
			rsyslog.Stop()
			r.fill(1)
			r.retry()
			testkit.Equal(t, "the failure", r.get("logs").LastFailure, "the receiver refused the connection")
		})
	}
}

func TestALongEventReachesRsyslogWholeInParts(t *testing.T) {
	r := onPostgres(t)
	r.log = testkit.Must(r.store.CreateLog(t.Context(), strings.Repeat("n", 64)))(t)
	rsyslog := testserver.StartRsyslog(t, false)
	r.create(forward.Spec{Name: "logs", Kind: forward.Syslog, URL: rsyslog.Address})
	r.append(lethe.Event{Action: strings.Repeat("a", 32), Data: []byte(`"` + strings.Repeat(`\"\\`, 5000) + strings.Repeat("é <0>1 - ", 20000) + `"`)})
	r.round()
	var whole strings.Builder
	parts := rsyslog.Messages(t)[1:]
	for i, message := range parts {
		part := gjson.Parse(message.Text)
		testkit.Equal(t, "a part", []int64{part.Get("seq").Int(), part.Get("part").Int(), part.Get("parts").Int()}, []int64{2, int64(i + 1), int64(len(parts))})
		whole.WriteString(part.Get("text").Str)
	}
	testkit.Equal(t, "the event", gjson.Parse(whole.String()).Value(), r.search("")[1].Value())
}

// listen returns the address of a listener that gives each connection to handle, and closes it.
func listen(t *testing.T, handle func(*net.TCPConn)) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(meanwhile(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			handle(conn.(*net.TCPConn))
			_ = conn.Close()
		}
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestSyslogThatWasWrittenButNotReadIsSentAgain(t *testing.T) {
	r := onPostgres(t)
	for name, handle := range map[string]func(*net.TCPConn){
		"reads-a-part": func(conn *net.TCPConn) { _, _ = conn.Read(make([]byte, 10)) },
		"resets-at-the-end": func(conn *net.TCPConn) {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.SetLinger(0)
		},
	} {
		r.create(forward.Spec{Name: name, Kind: forward.Syslog, URL: "tcp://" + listen(t, handle)})
		before := r.get(name).Sent
		r.round()
		testkit.Equal(t, "the cursor of one that "+name, r.get(name).Sent, before)
		testkit.Contains(t, r.get(name).LastFailure, "broke off")
	}
}
