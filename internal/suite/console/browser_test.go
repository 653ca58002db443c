package console

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	_ "github.com/lethe/lethe/command" // so that a change to the command outdates cached results
	"github.com/lethe/lethe/internal/testkit"
)

// patience is how long a page may take to show something, on a busy machine.
const patience = time.Minute

// process is the built lethe serve on a new store, with the sample.
type process struct {
	client
	dir, database string
	// link is the one that it has printed.
	link string
}

func startProcess(t *testing.T, database string) *process {
	p := &process{dir: t.TempDir(), database: database}
	p.link = firstURL(t, p.command(t, "cmd/lethe", "serve", "--sample", "--egress-allow", "127.0.0.1/32", "--listen", "127.0.0.1:0"))
	origin, _, _ := strings.Cut(p.link, "/console")
	p.client = newClient(t, origin)
	p.key = p.run("account", "create", "first", "--role", "admin", "--all-logs")
	return p
}

func (p *process) command(t *testing.T, pkg string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), testkit.Program(t, pkg), args...)
	command.Dir, command.Env = p.dir, []string{"LETHE_DATA=" + p.dir, "LETHE_DATABASE=" + p.database, "LETHE_KEY=" + p.key}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

func (p *process) run(args ...string) string {
	p.t.Helper()
	return strings.TrimSpace(string(testkit.Must(p.command(p.t, "cmd/lethe", args...).Output())(p.t)))
}

// firstURL starts a server, and waits for the line of its output that is a URL.
func firstURL(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var logged strings.Builder
	command.Stderr = &logged
	output := testkit.Must(command.StdoutPipe())(t)
	testkit.Check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // it ends by a signal
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http") {
			return lines.Text()
		}
	}
	t.Fatalf("%v has ended: %v\n%s", command.Args, command.Wait(), &logged)
	return ""
}

// browser is a tab of Chromium. A script's error, a breach of the content security policy
// and an alert each fail the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	// where says in which frame scripts run.
	where []chromedp.EvaluateOption
}

func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("this test needs chromium on PATH: run `make test`, or scripts/install-test-tools")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Env("TZ=Asia/Tokyo"), chromedp.WindowSize(1360, 900))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
	t.Cleanup(stop)
	b := &browser{t: t, ctx: ctx}
	testkit.Check(t, chromedp.Do(ctx))
	watch(b, runtime.ExceptionThrown, func(event runtime.EventExceptionThrown) {
		t.Errorf("a script failed: %+v", event.ExceptionDetails.Exception)
	})
	watch(b, page.JavascriptDialogOpening, func(event page.EventJavascriptDialogOpening) {
		if event.Type != page.DialogTypeConfirm {
			t.Errorf("a page opened a dialog: %s", event.Message)
		}
		_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
	})
	watch(b, cdplog.EntryAdded, func(event cdplog.EventEntryAdded) {
		if event.Entry.Source == cdplog.EntrySourceSecurity && !strings.Contains(event.Entry.Text, "frame-ancestors") {
			t.Errorf("the browser refused something: %s", event.Entry.Text)
		}
	})
	return b
}

func watch[Event any](b *browser, kind cdp.Event[Event], see func(Event)) {
	var watching sync.WaitGroup
	ctx, stop := context.WithCancel(b.ctx)
	events := chromedp.Events(ctx, kind)
	watching.Go(func() {
		for event, err := range events {
			if err == nil {
				see(event)
			}
		}
	})
	b.t.Cleanup(func() { stop(); watching.Wait() })
}

func run[Result any](b *browser, action chromedp.Action[Result]) Result {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return testkit.Must(chromedp.Run(ctx, action))(b.t)
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(actions...))
}

func (b *browser) visit(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

// keys are typed into whatever has the focus.
func (b *browser) keys(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }

// enter presses the key as a keyboard does. keys sends its character even after a page has taken the press.
func (b *browser) enter() {
	b.t.Helper()
	for _, kind := range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
		testkit.Must(chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kind, Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13}))(b.t)
	}
}

// until waits for a script's condition, also across a navigation.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.After(patience); ; {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && !document.querySelector(".htmx-settling") && !!(`+condition+`)`, b.where...)); holds {
			return
		}
		select {
		case <-deadline:
			b.t.Fatalf("never true: %s\nThe page reads:\n%s", condition, b.text(`location + " " + document.querySelector("main")?.innerText.replace(/\s+/g, " ").slice(0, 2000)`))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (b *browser) text(expression string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](`String(`+expression+`)`, b.where...))
}

func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.innerText.replace(/\s+/g, " ").includes(%q))`, selector, text)
}

// place is where a part of an element's width is, in the middle of its height.
func (b *browser) place(selector string, part float64) (x, y float64) {
	b.t.Helper()
	b.until(`document.querySelector(%q)?.checkVisibility()`, selector)
	at := run(b, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{const e = document.querySelector(%q); e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect(); [r.x + r.width * %f, r.y + r.height / 2]}`, selector, part)))
	return at[0], at[1]
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.place(selector, 0.5)))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.text(fmt.Sprintf(`document.querySelector(%q).select()`, selector))
	b.keys(text)
}

// look checks that the page fits a phone. If LETHE_SCREENSHOTS names a directory, it also
// saves the page there at two widths, in light and dark.
func (b *browser) look(name string) {
	b.t.Helper()
	b.until(`!document.querySelector(".loading")`)
	defer b.do(chromedp.EmulateViewport(1360, 850))
	dir := os.Getenv("LETHE_SCREENSHOTS")
	for _, size := range [][2]int64{{390, 844}, {1360, 850}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		testkit.Equal(b.t, name+" is wider than the screen", b.text(`document.documentElement.scrollWidth > innerWidth`), "false")
		if dir == "" {
			return
		}
		for _, scheme := range []string{"light", "dark"} {
			features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
			testkit.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))(b.t)
			picture := run(b, chromedp.CaptureScreenshot())
			testkit.Check(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, size[0], scheme)), picture, 0o600))
		}
	}
}
