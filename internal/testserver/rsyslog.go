package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
)

// SelfSigned makes a certificate for 127.0.0.1 that serves a server, a client and as their CA.
func SelfSigned(t testing.TB) (certificatePEM, keyPEM string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testkit.Check(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	testkit.Check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// Rsyslog is an rsyslogd with its default limits, which writes down what it has parsed.
type Rsyslog struct {
	*process
	// Address is tcp://127.0.0.1:PORT, or tls://.
	Address string
	// Certificate and Key are the server's, and with TLS also what it wants of a client.
	Certificate, Key string
	output           string
}

// The queue is direct, so that a message is in the file before its connection is closed.
const rsyslogConfig = `global(workDirectory="%[1]s" defaultNetstreamDriverCAFile="%[1]s/cert.pem"
  defaultNetstreamDriverCertFile="%[1]s/cert.pem" defaultNetstreamDriverKeyFile="%[1]s/key.pem")
main_queue(queue.type="Direct")
module(load="imtcp" %[2]s)
input(type="imtcp" address="127.0.0.1" port="%[3]s")
template(name="parsed" type="string"
  string="%%protocol-version%% %%pri-text%% %%timereported:::date-rfc3339%% %%app-name%% %%procid%% %%msgid%% %%structured-data%% %%msg%%\n")
if $inputname == "imtcp" then action(type="omfile" file="%[1]s/messages" template="parsed")
`

// StartRsyslog starts a server. With TLS, it takes only clients that have its certificate.
func StartRsyslog(t testing.TB, withTLS bool) *Rsyslog {
	t.Helper()
	dir, path := t.TempDir(), program(t, "rsyslogd")
	r := &Rsyslog{output: filepath.Join(dir, "messages")}
	r.Certificate, r.Key = SelfSigned(t)
	write := func(name, content string) string {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	write("cert.pem", r.Certificate)
	write("key.pem", r.Key)
	scheme, driver := "tcp://", ""
	if withTLS {
		scheme, driver = "tls://", `streamDriver.name="ossl" streamDriver.mode="1" streamDriver.authMode="x509/certvalid"`
	}
	r.process = start(t, "", func(address string) *exec.Cmd {
		_, port, _ := net.SplitHostPort(address)
		r.Address = scheme + address
		return exec.Command(path, "-n", "-i", "NONE", "-f", write("rsyslog.conf", fmt.Sprintf(rsyslogConfig, dir, driver, port)))
	})
	return r
}

// SyslogMessage is a message as rsyslog has understood it.
type SyslogMessage struct{ Version, Priority, Time, App, Process, ID, Data, Text string }

// Messages returns all that have arrived.
func (r *Rsyslog) Messages(t testing.TB) (messages []SyslogMessage) {
	t.Helper()
	content, err := os.ReadFile(r.output)
	if !os.IsNotExist(err) {
		testkit.Check(t, err)
	}
	for line := range strings.Lines(string(content)) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 8)
		if len(f) < 8 {
			t.Fatalf("rsyslog wrote a line that is no message: %.200q", line)
		}
		messages = append(messages, SyslogMessage{f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]})
	}
	return messages
}
