package serving

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheFirstStartNamesTheCommandForAKey(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		first := s.start("--sample")
		admin := first.client
		admin.key = s.run(strings.Fields(first.await("there is no key yet").Get("command").Str)[1:]...)
		const logs = `[["default",0],["lethe",1],["sample",500]]`
		testkit.Equal(t, "logs", admin.ok("GET /v1/logs").get("logs.#.[name,events]").Raw, logs)
		first.stop()

		second := s.start("--sample")
		testkit.Equal(t, "logs after a restart", admin.at(second.client).ok("GET /v1/logs").get("logs.#.[name,events]").Raw, logs)
		second.stop()
		testkit.Lacks(t, second.logged.String(), "no key yet")
		testkit.Lacks(t, first.logged.String()+second.logged.String(), "WARN", "ERROR", admin.key)
	})
}

func TestADamagedLogDoesNotStopTheStart(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.run("import", s.write("events.ndjson", benEvent))
		s.exec(`DELETE FROM lethe_keys`)
		p := s.start("--sample")
		testkit.Equal(t, "the log named", p.await("a log does not open").Get("log").Str, logName)
		admin := s.admin(p)
		admin.refused(500, "key_lost", "GET events")
		admin.ok("POST /v1/logs/sample/events", benEvent)
		admin.ok("GET /readyz")
	})
}

func TestAStartChecksTheAddressAndTheArchive(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		refused := func(says string, flags ...string) {
			t.Helper()
			p := s.launch(flags...)
			testkit.Equal(t, "the exit code", p.exitCode(), 1)
			testkit.Contains(t, p.logged.String(), says)
			testkit.Lacks(t, p.logged.String(), `"listening"`)
		}
		taken := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer taken.Close()
		refused("choose another address with --listen", "--listen", taken.Addr().String())
		testkit.Check(t, os.Symlink(filepath.Join(s.dir, "unmounted", "disk"), filepath.Join(s.dir, "nowhere")))
		refused("the archive cannot be written", "--archive", filepath.Join(s.dir, "nowhere"))
		refused("archive", "--archive", filepath.Join(s.write("file", ""), "archive"))
		s.start().stop()
		refused("every process must use that same archive", "--archive", t.TempDir())
	})
}

func TestAShutdownDrains(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		p := s.start()
		admin := s.admin(p)
		tail, _ := admin.tail("q=action:none")

		// The server asks for the body once its handler is reading.
		body, sender := io.Pipe()
		reading, answered := make(chan struct{}), make(chan answer)
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }})
		admin.http.Transport.(*http.Transport).ExpectContinueTimeout = time.Minute
		request := admin.with("Expect", "100-continue").request(ctx, "POST events", body)
		go func() {
			got, _ := admin.send(request)
			answered <- got
		}()
		<-reading
		testkit.Check(t, p.command.Process.Signal(syscall.SIGTERM))
		p.await("stopping")
		testkit.Must(io.ReadAll(tail.lines))(t)
		eventually(t, "new requests are refused", func() bool { _, err := admin.try("GET /healthz", ""); return err != nil })

		testkit.Must(io.WriteString(sender, anaEvent))(t)
		testkit.Check(t, sender.Close())
		testkit.Equal(t, "the request under way", (<-answered).get("[appended,last_seq]").Raw, "[1,2]")
		testkit.Equal(t, "the exit code", p.exitCode(), 0)
		testkit.Equal(t, "the last checkpoint", gjson.Get(s.run("doctor", "--json"), "[events,checkpoint]").Raw, "[2,2]")
	})
}

// certify writes a new certificate for loopback, and returns a client that trusts it alone.
func (s *site) certify() (certFile, keyFile string, trusting *http.Client) {
	t := s.t
	public, private, err := ed25519.GenerateKey(rand.Reader)
	testkit.Check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(day)}
	der := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	roots := x509.NewCertPool()
	roots.AddCert(testkit.Must(x509.ParseCertificate(der))(t))
	return s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(private))(t)}))),
		&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
}

func TestTLS(t *testing.T) {
	s := onPostgres(t)
	certFile, keyFile, trusting := s.certify()
	p := s.start("--tls-cert", certFile, "--tls-key", keyFile)
	testkit.Contains(t, p.url, "https://")
	plain := p.client
	plain.url = strings.Replace(p.url, "https", "http", 1)
	plain.want(400, "GET /healthz")
	testkit.Lacks(t, p.await("connection").Raw, "127.0.0.1")

	admin := s.admin(p)
	admin.http = trusting
	tail, _ := admin.tail("q=action:member.*")
	admin.ok("POST events", anaEvent)
	testkit.Contains(t, tail.next()["data"], personal...)
	p.stop()
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	r := onPostgres(t).serve(server.Options{NoBackground: true})
	certFile, keyFile, first := r.certify()
	c := newClient(t, "https://"+r.listen(testkit.Must(server.LoadCertificate(certFile, keyFile))(t)))
	c.http = first
	c.ok("GET /healthz")

	r.write("key.pem", "half written")
	r.advance(time.Minute)
	c.ok("GET /healthz")
	testkit.Contains(t, r.logged.String(), "the last certificate stays in use")
	_, _, c.http = r.certify()
	r.advance(time.Minute)
	c.ok("GET /healthz")
}
