package console

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// framed returns the browser with its scripts run in the page's one iframe, which must have loaded.
func (b *browser) framed() *browser {
	b.t.Helper()
	inner := *b
	frame := testkit.Must(chromedp.Call(b.ctx, page.GetFrameTree, cdp.Empty{}))(b.t).FrameTree.ChildFrames[0].Frame
	world := testkit.Must(chromedp.Call(b.ctx, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: frame.ID}))(b.t)
	inner.where = []chromedp.EvaluateOption{func(p *runtime.EvaluateParams) { p.ContextID = world.ExecutionContextID }}
	return &inner
}

func TestInABrowserTheViewerOnASecondOrigin(t *testing.T) {
	p := startProcess(t, testdb.Postgres(t))
	application := firstURL(t, p.command(t, "examples/viewer", "-lethe", p.origin, "-listen", "127.0.0.1:0"))
	b := newBrowser(t)
	b.visit(application)
	frame := b.framed()
	frame.sees("#rows .actor", "Ana Müller")
	frame.sees("#histogram h2", p.api("GET /v1/logs/sample/histogram?q=target:p_9", "").Get("total").Raw+" events")
	testkit.Equal(t, "an event outside the filter shows", frame.text(`document.body.innerText.includes("user.signed_in")`), "false")
	testkit.Equal(t, "the application can read the frame", b.text(`document.querySelector("iframe").contentDocument`), "null")
	b.look("viewer")
	frame.text(`document.querySelector("#rows .open").click()`)
	frame.sees("#drawer .fields", "p_9")
	views := p.api("GET /v1/logs/sample/events?q=action:lethe.viewer.viewed+actor:dara@example.org", "")
	testkit.Equal(t, "the views on record", views.Get("events.#.data.page").Raw, `["event","events"]`)

	source := b.text(`document.querySelector("iframe").src`)
	unlisted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><iframe src="%s"></iframe>`, html.EscapeString(source))
	}))
	defer unlisted.Close()
	b.visit(unlisted.URL)
	testkit.Equal(t, "the frame in a page that is not listed", b.framed().text(`location.protocol + !!document.getElementById("rows")`), "chrome-error:false")
}
