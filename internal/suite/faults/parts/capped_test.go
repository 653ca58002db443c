//go:build linux

package parts

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// The kernel ends a process that takes more than these.
	commandMemory = 384 * mib
	serverMemory  = 768 * mib
	cpuSeconds    = 30
)

func (s shell) capped(memory int, program string, args ...string) *exec.Cmd {
	command := s.command(program, args...)
	command.Path = testkit.Must(exec.LookPath("sh"))(s.t)
	// Each thread takes memory, so the number of cores must not matter.
	command.Env = append([]string{"GOMAXPROCS=2"}, s.env...)
	command.Args = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$0" "$@"`, memory/kib, cpuSeconds)}, command.Args...)
	return command
}

func (s shell) tryCapped(line string) (string, error) {
	s.t.Helper()
	words := strings.Fields(line)
	return outputOf(s.t, s.capped(commandMemory, words[0], words[1:]...))
}

// limit is one that the docs state.
type limit struct {
	name string
	most int
	// refusal is in the error for one more.
	refusal string
	try     func(amount int) error
}

func tryLimits(t *testing.T, limits ...limit) {
	t.Helper()
	for _, l := range limits {
		err := l.try(l.most + 1)
		t.Logf("%s: %.300v", l.name, err)
		if err == nil || !strings.Contains(err.Error(), l.refusal) {
			t.Errorf("%s: %d gives %.400v, want a refusal that says %q", l.name, l.most+1, err, l.refusal)
		}
		if err := l.try(l.most); err != nil {
			t.Errorf("%s: %d gives %.400v", l.name, l.most, err)
		}
	}
}

// padded puts as many of a letter in place of the star as make the size.
func padded(size int, text string) string {
	return strings.Replace(text, "*", strings.Repeat("x", size-len(text)+1), 1)
}

// listOf joins items, in each of which the number sign becomes its number.
func listOf(count int, item, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

// client calls lethe serve as an admin.
type client struct {
	t        *testing.T
	url, key string
}

func (s shell) serveCapped() client {
	s.t.Helper()
	s.run("lethe log create default")
	c := client{t: s.t, key: gjson.Get(s.run("lethe account create admin --role admin --json"), "key").Str}
	server := s.capped(serverMemory, "lethe", "serve", "--listen", "127.0.0.1:0")
	logged, writer, err := os.Pipe()
	testkit.Check(s.t, err)
	server.Stdout, server.Stderr = writer, writer
	testkit.Check(s.t, server.Start())
	testkit.Check(s.t, writer.Close())
	for lines := bufio.NewScanner(logged); c.url == "" && lines.Scan(); {
		c.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	rest := make(chan []byte)
	go func() {
		defer logged.Close()
		text, _ := io.ReadAll(logged) // it is only shown
		rest <- text
	}()
	s.t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt) // it may have been ended by a cap
		if text, err := <-rest, server.Wait(); err != nil {
			s.t.Errorf("the server ended with %v: %.2000s", err, text)
		}
	})
	return c
}

// call fails unless the status is 2xx. header is a name and a value.
func (c client) call(route, body string, header ...string) (gjson.Result, error) {
	method, path, _ := strings.Cut(route, " ")
	request := testkit.Must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body)))(c.t)
	request.Header = http.Header{"Authorization": {"Bearer " + c.key}, "Content-Type": {"application/json"}}
	if len(body) > 64*kib {
		request.Header.Set("Expect", "100-continue") // or a refusal could be lost with its connection
	}
	if header != nil {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%d %s", response.StatusCode, answer)
	}
	return gjson.ParseBytes(answer), err
}

// sends tries a limit on a body.
func (c client) sends(route string, body func(amount int) string) func(int) error {
	return func(amount int) error { return testkit.ErrOf(c.call(route, body(amount))) }
}
