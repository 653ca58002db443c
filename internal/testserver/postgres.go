//go:build unix

package testserver

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// binVariable is set by scripts/with-postgres.
const binVariable = "LETHE_TEST_POSTGRES_BIN"

// Postgres is a cluster that one test may stop, crash and copy. It does not wait for its
// write-ahead log unless a transaction asks, so a crash loses any commit that did not.
type Postgres struct {
	*process
	dir, password string
	// owner is nil unless the tests run as root, which PostgreSQL refuses to.
	owner *syscall.Credential
}

// StartPostgres starts an empty cluster.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := newPostgres(t, rand.Text())
	p.run(t, "initdb", "--pgdata=data", "--username=lethe", "--pwfile="+p.write(t, "password", p.password),
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync", "--wal-segsize=1")
	p.Start(t)
	return p
}

func newPostgres(t testing.TB, password string) *Postgres {
	t.Helper()
	dir, err := os.MkdirTemp("", "lethe-postgres-") // the test's own is closed to other users
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, os.RemoveAll(dir)) })
	p := &Postgres{dir: dir, password: password}
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		testkit.Check(t, err)
		uid, _ := strconv.Atoi(nobody.Uid) // on Unix they are numbers
		gid, _ := strconv.Atoi(nobody.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		testkit.Check(t, os.Chown(dir, uid, gid))
	}
	return p
}

func (p *Postgres) write(t testing.TB, name, content string) string {
	t.Helper()
	testkit.Check(t, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o644)) // the directory is private
	return filepath.Join(p.dir, name)
}

func (p *Postgres) tool(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	if os.Getenv(binVariable) == "" {
		t.Fatalf("this test needs the directory of PostgreSQL's programs in %s: run `make test`, or `scripts/with-postgres go test …`", binVariable)
	}
	command := exec.Command(filepath.Join(os.Getenv(binVariable), name), args...)
	command.Dir, command.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return command
}

func (p *Postgres) run(t testing.TB, name string, args ...string) {
	t.Helper()
	command := p.tool(t, name, args...)
	command.Env = []string{"HOME=" + p.dir}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

// Start starts a cluster that is stopped, at a new address.
func (p *Postgres) Start(t testing.TB) {
	t.Helper()
	p.process = start(t, "ready to accept", func(address string) *exec.Cmd {
		_, port, _ := net.SplitHostPort(address)
		return p.tool(t, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "",
			"--fsync=off", "--synchronous_commit=off", "--wal_writer_delay=10s", "--shared_buffers=32MB", "--wal_keep_size=256MB")
	})
	started := p.process
	t.Cleanup(func() { started.signal(syscall.SIGQUIT) }) // a kill would leave its children and shared memory
}

// Shutdown rolls back what is under way, and stops the cluster.
func (p *Postgres) Shutdown() { p.signal(syscall.SIGINT) }

// Crash stops the cluster at once. The next start has to recover.
func (p *Postgres) Crash() { p.signal(syscall.SIGQUIT) }

// Database returns the URL of the cluster's database, as reached at an address.
func (p *Postgres) Database(address string) string {
	return "postgres://lethe:" + p.password + "@" + address + "/postgres?sslmode=disable"
}

// Standby starts a streaming replica of the cluster at an address.
func (p *Postgres) Standby(t testing.TB, address string) *Postgres {
	t.Helper()
	standby := newPostgres(t, p.password)
	standby.run(t, "pg_basebackup", "--pgdata=data", "--dbname="+p.Database(address), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start(t)
	return standby
}

// Promote makes a standby take writes.
func (p *Postgres) Promote(t testing.TB) {
	t.Helper()
	p.run(t, "pg_ctl", "promote", "--pgdata=data", "--wait")
}

// The pause before connecting again is 15 seconds by default. The rest is as it comes.
const pgBouncerConfig = `[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = %s
server_login_retry = 0.1
`

// PgBouncer starts a pooler for the cluster at an address, and returns the pooler's own.
func (p *Postgres) PgBouncer(t testing.TB, address, poolMode string) string {
	t.Helper()
	path, users := program(t, "pgbouncer"), p.write(t, "users", fmt.Sprintf("%q %q\n", "lethe", p.password))
	return start(t, "process up", func(own string) *exec.Cmd {
		config := fmt.Sprintf(pgBouncerConfig, strings.TrimPrefix(address, "127.0.0.1:"), strings.TrimPrefix(own, "127.0.0.1:"), users, poolMode)
		if p.owner != nil {
			config += "user = nobody\n"
		}
		return exec.Command(path, p.write(t, rand.Text()+".ini", config))
	}).Address()
}
