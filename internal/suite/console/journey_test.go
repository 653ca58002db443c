package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const sample = "/console/logs/sample"

func signedInBrowser(t *testing.T, p *process) *browser {
	b := newBrowser(t)
	b.visit(p.link)
	b.look("sign-in-link")
	b.click("button.primary")
	b.sees("h1", "Events")
	return b
}

func TestInABrowserFromSignInToErasure(t *testing.T) {
	p := startProcess(t, testdb.SQLite(t))
	b := signedInBrowser(t, p)
	b.sees("#histogram", "500 events")
	b.look("events")
	when := testkit.Must(time.Parse(time.RFC3339, b.text(`document.querySelector("#rows time").dateTime`)))(t)
	b.sees("#rows time", when.Add(9*time.Hour).Format("15:04:05"))

	b.text(`document.querySelector(".more").scrollIntoView()`)
	b.until(`document.querySelectorAll("[data-seq]").length >= 100`)

	b.keys("/")
	b.until(`document.activeElement.id === "q"`)
	b.fill("#q", "invi")
	b.sees("#suggestions", "action:member.invited")
	b.look("suggestions")
	b.keys(kb.ArrowDown)
	b.enter()
	b.keys("actor:ana@example.org" + kb.Enter)
	found := p.api("GET /v1/logs/sample/events?q=action:member.invited+actor:ana@example.org", "").Get("events.#").Int()
	b.until(`document.querySelectorAll("[data-seq]").length === %d`, found)
	b.sees("#histogram h2", fmt.Sprint(found, " events"))

	b.keys("j")
	b.enter()
	b.sees("#drawer .proof", "Proved.")
	b.sees("#drawer .fields > div", "ana@example.org sealed")
	b.look("event")
	b.keys("j")
	b.sees("#drawer .event-title a", "Event "+b.text(`document.querySelectorAll("[data-seq]")[1].dataset.seq`))
	b.click("[data-step='-1']")
	b.sees("#drawer .event-title a", "Event "+b.text(`document.querySelector("[data-seq]").dataset.seq`))
	opened := b.text("location")
	b.visit(opened)
	b.sees("#drawer", "ana@example.org")
	event := p.origin + sample + "/events/" + testkit.Must(url.Parse(opened))(t).Query().Get("event")

	b.visit(p.origin + sample + "/people")
	b.fill("[name=alias]", "ana@example.org"+kb.Enter)
	b.sees("h1", "ana@example.org")
	b.look("person")
	b.click("#erase")
	b.fill("[name=confirmation]", "yes"+kb.Enter)
	b.sees(".outcome", "nothing was done")
	b.look("erase")
	b.fill("[name=confirmation]", "erase"+kb.Enter)
	b.sees(".receipt", "Complete.")
	b.sees(".receipt button", "Download the signed receipt")
	b.look("receipt")

	b.visit(event)
	b.sees(".fields > div", "[redacted] erased")
	b.sees(".proof", "Proved.")
	b.look("event-erased")
	testkit.Equal(t, "the erased person shows", b.text(`/ana@|Müller/.test(document.documentElement.outerHTML)`), "false")
	testkit.Equal(t, "what the browser keeps", b.text(`localStorage.length + document.cookie + Object.keys(sessionStorage).filter((key) => key.includes("cache"))`), "0")

	b.visit(p.origin + sample + "/health")
	b.sees(".tiles", "Healthy")
	b.click("#verify")
	b.sees(".outcome", "Verified.")
	b.look("health")
	b.text(`document.querySelector("[action$=report]").scrollIntoView()`)
	b.look("health-end")

	b.click(".me button")
	b.sees("h1", "Sign in")
	b.look("sign-in")
	b.visit(p.link)
	b.click("button.primary")
	b.sees("[role=alert]", "has been used")
	b.visit(p.run("console", "link", "--public-url", p.origin+"/"))
	b.click("button.primary")
	b.sees("h1", "Events")
}

func TestInABrowserEventsAndAdministration(t *testing.T) {
	p := startProcess(t, testdb.Postgres(t))
	b := signedInBrowser(t, p)

	t.Log("the brush, and a filter by click")
	fromX, y := b.place("#chart", 0.3)
	toX, _ := b.place("#chart", 0.5)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, fromX, y, chromedp.ButtonLeft), chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, toX, y, chromedp.ButtonLeft))
	brushed, _, _ := strings.Cut(b.text(`document.getElementById("reading").textContent`), " ")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, toX, y, chromedp.ButtonLeft))
	b.until(`/^since:\S+ until:\S+$/.test(new URL(location).searchParams.get("q"))`)
	b.until(`document.querySelector("#histogram h2")?.textContent === %q`, brushed+" events")
	b.click("#rows .badge.bad")
	b.until(`location.search.includes("outcome") && !document.querySelector("#rows .badge.good") && document.querySelector("#rows .badge.bad")`)
	b.visit(p.origin + sample + "/events?q=actr:x")
	b.sees("[role=alert]", "Term 1")
	b.look("bad-query")

	t.Log("the live tail, with markup in every field")
	b.visit(p.origin + "/console/logs/default/events")
	b.look("empty")
	b.click("#live")
	p.api("POST /v1/logs/default/events", hostileEvent)
	b.sees("#rows .actor", "<img src=x")
	b.click("#rows .open")
	b.sees("#drawer .fields", `\u001b[31m`)
	b.look("markup")
	testkit.Equal(t, "elements from an event", b.text(`document.querySelectorAll("main :is(img, script)").length`), "0")

	t.Log("a hold")
	b.visit(p.origin + sample + "/people")
	b.fill("[name=alias]", "ben@example.org"+kb.Enter)
	b.sees("h1", "ben@example.org")
	b.fill("[name=reason]", "Case 114"+kb.Enter)
	b.sees("table", "Case 114")
	b.look("people")
	b.click("td.actions button")
	b.sees(".empty", "No hold stands")

	t.Log("retention")
	b.visit(p.origin + sample + "/retention")
	b.fill("[name=keep]", "20d"+kb.Enter)
	b.sees(".preview", "at the age of 20d")
	b.look("policy-preview")
	b.click(".preview button")
	b.sees(".legend", "for 20d")
	p.callAPI("GET /v1/logs/sample/checkpoint", "").is(200)
	b.click("main header button")
	b.click(".notice button")
	b.click(".notice.good a")
	b.sees("table", "archived")
	b.look("retention")

	t.Log("users, groups, providers, logs and keys")
	b.visit(p.origin + sample + "/users")
	b.fill("[name=name]", "Ivo Test"+kb.Tab+"ivo@example.org"+kb.Enter)
	b.sees("table", "ivo@example.org")
	b.look("users")
	b.click("table a")
	b.click("button.danger")
	b.sees(".badge", "disabled")
	b.look("user")
	b.visit(p.origin + sample + "/groups")
	b.fill("[name=name]", "security"+kb.Enter)
	b.fill("[name=alias]", "ivo@example.org"+kb.Enter)
	b.sees("table", "Ivo Test")
	b.look("group")
	b.visit(p.origin + sample + "/providers")
	b.fill("[name=name]", "okta\thttps://id.example.org\tlethe\ta-secret"+kb.Enter)
	b.sees("table", "id.example.org")
	b.look("providers")
	b.visit(p.origin + "/console/logs")
	b.look("logs")
	b.fill("[name=name]", "acme"+kb.Enter)
	b.sees(".log", "acme")
	b.visit(p.origin + sample + "/accounts")
	b.text(`document.querySelector("[name=role]").value = "reader"`)
	b.fill("[name=name]", "support"+kb.Enter)
	b.sees(".secret", "lethe_")
	b.look("new-key")
	key := b.text(`document.querySelector(".secret pre").textContent`)
	b.click("a.primary")
	b.sees("table", "support")
	b.look("accounts")

	t.Log("forwarding")
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	b.visit(p.origin + sample + "/forwarding")
	b.fill("[name=name]", "siem\t\t"+receiver.URL+kb.Enter)
	b.sees(".secret", "whsec_")
	b.click("a.primary")
	b.click("[hx-post$=test]")
	b.sees(".outcome", "took the test event")
	b.look("forwarding")
	b.click("[hx-post$=pause]")
	b.sees(".badge", "paused")
	b.click("[hx-post$=delete]")
	b.sees(".empty", "No destination")

	t.Log("a reader")
	b.click(".me button")
	b.fill("[name=key]", key+kb.Enter)
	b.sees("#rows .actor", "[sealed]")
	b.look("reader")
	b.visit(p.origin + sample + "/accounts")
	b.sees("h1", "Not allowed")
	b.look("forbidden")
}
