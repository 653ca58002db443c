package display

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Unit is what a bar counts.
type Unit int

// The units.
const (
	Events Unit = iota
	Bytes
)

const (
	// quiet is how long work goes without a bar, so that short work never flashes one.
	quiet  = 400 * time.Millisecond
	redraw = 100 * time.Millisecond
)

// Messages is standard error, which lines of text share with one progress bar.
// It is safe for concurrent use. A write that fails has nowhere to be reported.
type Messages struct {
	w        io.Writer
	terminal bool
	now      func() time.Time

	mutex sync.Mutex
	bar   *progressbar.ProgressBar
}

// NewMessages draws bars only if w is a terminal.
func NewMessages(w io.Writer, terminal bool) *Messages {
	return &Messages{w: w, terminal: terminal, now: time.Now}
}

// Print writes text, escaped, clear of the bar.
func (m *Messages) Print(text string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.bar != nil {
		_ = m.bar.Clear()
	}
	_, _ = io.WriteString(m.w, EscapeLines(text))
}

// Progress returns a callback that draws a bar until [Messages.EndProgress], or
// nil where there is no terminal. A total below zero is unknown.
func (m *Messages) Progress(label string, unit Unit) func(done, total int64) {
	if !m.terminal {
		return nil
	}
	due := m.now().Add(quiet)
	return func(done, total int64) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		now := m.now()
		if now.Before(due) || total == 0 {
			return
		}
		due = now.Add(redraw)
		if m.bar == nil {
			m.bar = newBar(m.w, label, unit, total)
		} else if total > 0 && total != m.bar.GetMax64() {
			m.bar.ChangeMax64(total)
		}
		if total > 0 {
			done = min(done, total-1) // a full bar would never draw again
		}
		_ = m.bar.Set64(done)
	}
}

// EndProgress removes the bar, if there is one.
func (m *Messages) EndProgress() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.bar != nil {
		_ = m.bar.Clear()
		m.bar = nil
	}
}

func newBar(w io.Writer, label string, unit Unit, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(unit == Bytes),
		progressbar.OptionShowCount(),
		progressbar.OptionShowTotalBytes(total > 0),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSpinnerType(14),
		// The spinner's own goroutine would draw over messages.
		progressbar.OptionSetSpinnerChangeInterval(0),
	)
}
