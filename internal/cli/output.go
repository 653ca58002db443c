package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/term"

	"github.com/lethe/lethe/internal/cli/display"
)

const bufferSize = 64 << 10

// errClosedPipe means that the reader of the results has had enough. It is not
// EPIPE itself, which a broken connection to the database also matches.
var errClosedPipe = errors.New("standard output is closed")

// output is standard output. Its first error is kept, and Run reports it, so
// only a loop needs to look at one.
type output struct {
	io.Writer
	buffer *bufio.Writer
	// terminal says whether a person is watching, on a screen of that width.
	terminal bool
	screen   int
}

func newOutput(w io.Writer) *output {
	buffer := bufio.NewWriterSize(pipeEnd{w}, bufferSize)
	out := &output{Writer: buffer, buffer: buffer, terminal: isTerminal(w)}
	if file, ok := w.(*os.File); ok && out.terminal {
		// A file gets JSON and CSV byte for byte; a terminal would obey some of it.
		out.Writer = display.Escaping(buffer)
		out.screen, _, _ = term.GetSize(int(file.Fd())) // zero, on failure, cuts nothing
	}
	return out
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (o *output) Flush() error { return o.buffer.Flush() }

// line writes one line of text, escaped.
func (o *output) line(text string) { _, _ = fmt.Fprintln(o, display.Escape(text)) }

func (o *output) linef(format string, args ...any) { o.line(fmt.Sprintf(format, args...)) }

func (o *output) table(columns ...display.Column) *display.Table {
	return display.NewTable(o, o.screen, columns...)
}

type pipeEnd struct{ w io.Writer }

func (p pipeEnd) Write(text []byte) (int, error) {
	n, err := p.w.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		err = errClosedPipe
	}
	return n, err
}

// show prints a command's result: as JSON with --json, or else for people.
func (a *app) show[Result any](result Result, forPeople func(Result) error) error {
	a.messages.EndProgress()
	if !a.settings.JSON {
		return forPeople(result)
	}
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// notef writes one line to standard error, after the results so far.
func (a *app) notef(format string, args ...any) {
	_ = a.out.Flush() // kept for Run
	a.messages.Print(display.Escape(fmt.Sprintf(a.program.spell(format), args...)) + "\n")
}
