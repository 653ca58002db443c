package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

const (
	httpClients = 64
	manyLogs    = 10_000
)

func httpRow(targets ...target) row {
	return row{
		name: "http", work: "64 HTTP clients", events: 50_000, targets: targets,
		lethe: side{name: "lethe serve", prepare: createLogs(1), run: postTo(1)},
	}
}

func serverRows() []row {
	return append([]row{httpRow().on(postgres)}, onBoth(row{
		name: "logs", work: "64 HTTP clients on 10,000 logs", events: 100_000,
		lethe: side{name: "lethe serve with 10,000 logs", prepare: createLogs(manyLogs), run: postTo(manyLogs)},
	})...)
}

func tenant(number int) string { return fmt.Sprint("tenant-", number) }

func createLogs(count int) step {
	return func(ctx context.Context, t *trial) error {
		return t.withStore(ctx, lethe.Options{}, func(store *lethe.Store, _ *lethe.Log) (err error) {
			for number := 0; number < count && err == nil; number++ {
				_, err = store.CreateLog(ctx, tenant(number))
			}
			return err
		})
	}
}

// postTo has each client post one event at a time, to one of so many logs at random. The
// server opens each log when it is first asked for, which is on the clock.
func postTo(logs int) step {
	return func(ctx context.Context, t *trial) error {
		scope := lethe.OwnLogName
		if logs == 1 {
			scope = tenant(0)
		}
		key, err := t.newKey(ctx, account.Writer, scope)
		if err != nil {
			return err
		}
		err = t.withServer(ctx, func(address string) error {
			var clients [httpClients]poster
			for i := range clients {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err != nil {
					return err
				}
				defer conn.Close()
				clients[i] = poster{conn: conn, answers: bufio.NewReader(conn), key: key, random: rand.New(rand.NewPCG(uint64(i), 0))}
			}
			return t.measureWriters(ctx, httpClients, func(_ context.Context, client int, event []byte) error {
				return clients[client].post(tenant(clients[client].random.IntN(logs)), event)
			})
		})
		if err != nil {
			return err
		}
		return t.withStore(ctx, lethe.Options{}, func(store *lethe.Store, _ *lethe.Log) error {
			all, err := store.Logs(ctx)
			events := int64(-1) // the key's creation is one
			for _, log := range all {
				if log.Name != lethe.OwnLogName || log.Name == scope {
					events += log.Events
				}
			}
			return errors.Join(err, checkCount("events in the logs", events, t.Events))
		})
	}
}

// newKey makes a key for one log, or with [lethe.OwnLogName] for all.
func (t *trial) newKey(ctx context.Context, role account.Role, scope string) (key string, err error) {
	err = t.withStore(ctx, lethe.Options{}, func(store *lethe.Store, _ *lethe.Log) error {
		accounts, err := account.New(store, account.Options{})
		if err != nil {
			return err
		}
		spec := account.Spec{Name: fmt.Sprint("bench-", os.Getpid()), Role: role, AllLogs: scope == lethe.OwnLogName}
		log, err := store.OwnLog(ctx)
		if !spec.AllLogs {
			log, err = store.Log(ctx, scope)
		}
		if err == nil {
			_, key, err = accounts.Create(ctx, log, spec)
		}
		return err
	})
	return key, err
}

// withServer runs the built command with its defaults, but for flags. The trial's memory is the server's.
func (t *trial) withServer(ctx context.Context, use func(address string) error, flags ...string) error {
	if t.Profile != "" {
		return errors.New("the server runs in another process, which -cpuprofile cannot see")
	}
	command := t.command(ctx, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	logged, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	listening, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(logged); lines.Scan(); {
			var line struct{ Level, Msg, URL string }
			if json.Unmarshal(lines.Bytes(), &line) != nil || line.Level != "INFO" {
				fmt.Fprintln(os.Stderr, lines.Text())
			} else if line.Msg == "listening" {
				listening <- strings.TrimPrefix(line.URL, "http://")
			}
		}
	}()
	select {
	case address := <-listening:
		err = errors.Join(use(address), command.Process.Signal(syscall.SIGTERM))
	case <-ended:
		err = errors.New("the server did not start")
	}
	<-ended
	if err := errors.Join(err, command.Wait()); err != nil {
		return err
	}
	t.result.PeakMiB = peakOf(command)
	return nil
}

// poster is one client on a connection of its own. It writes its requests itself, because
// the clients share the machine's cores with the server.
type poster struct {
	conn    net.Conn
	answers *bufio.Reader
	key     string
	random  *rand.Rand
	buffer  bytes.Buffer
}

func (p *poster) post(log string, event []byte) error {
	p.buffer.Reset()
	fmt.Fprintf(&p.buffer, "POST /v1/logs/%s/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", log, p.key, len(event), event)
	if _, err := p.buffer.WriteTo(p.conn); err != nil {
		return err
	}
	answer, err := http.ReadResponse(p.answers, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if _, err = io.Copy(&p.buffer, answer.Body); err == nil && answer.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", &p.buffer)
	}
	return err
}
