package testserver

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/agent"

	"github.com/lethe/lethe/internal/testkit"
)

// Witness is a litewitness, with an ssh-agent of its own for its key.
type Witness struct {
	*process
	// Key is its verifier key.
	Key      string
	database string
}

// StartWitness starts a witness that knows no log.
func StartWitness(t testing.TB, name string) *Witness {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	fingerprint := sha256.Sum256(public)
	w, socket, path := &Witness{database: filepath.Join(t.TempDir(), "witness.db")}, startAgent(t, private), program(t, "litewitness")
	w.process = start(t, "listening", func(address string) *exec.Cmd {
		return exec.Command(path, "-name", name, "-db", w.database, "-listen", address, "-ssh-agent", socket, "-key", hex.EncodeToString(fingerprint[:]))
	})
	key := regexp.MustCompile(`vkeys="?([^"\s]+)`).FindStringSubmatch(w.log())
	if key == nil {
		t.Fatalf("the witness printed no key:\n%s", w.log())
	}
	w.Key = key[1]
	return w
}

// startAgent returns the socket of an agent that holds only this key.
func startAgent(t testing.TB, key ed25519.PrivateKey) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "agent") // a test's own directory can be too long for a socket
	testkit.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	keys := agent.NewKeyring()
	testkit.Check(t, keys.Add(agent.AddedKey{PrivateKey: key}))
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(keys, connection) // until the witness ends
			_ = connection.Close()
		}
	}()
	return socket
}

// Admit tells the witness of a log's public key.
func (w *Witness) Admit(t testing.TB, publicKey string) {
	t.Helper()
	origin, _, _ := strings.Cut(publicKey, "+")
	for _, args := range [][]string{{"add-log"}, {"add-key", "-key", publicKey}} {
		output, err := exec.Command(program(t, "witnessctl"), append(args, "-db", w.database, "-origin", origin)...).CombinedOutput()
		if err != nil {
			t.Fatalf("witnessctl %s: %v\n%s", args[0], err, output)
		}
	}
}

// DuckDB returns the path of the duckdb command.
func DuckDB(t testing.TB) string {
	t.Helper()
	return program(t, "duckdb")
}
