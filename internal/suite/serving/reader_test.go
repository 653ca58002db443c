package serving

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testkit"
)

// aboutAna puts her in the archive and in the database, also by way of another system's
// record and of an erasure's reason.
func aboutAna(r *replica) (subject string) {
	r.ok("POST events", anaEvent, benEvent)
	r.ok("PATCH retention", `{"keep":"1d"}`)
	r.ok("GET checkpoint")
	r.advance(2 * day)
	testkit.Equal(r.t, "segments", r.ok("POST prune").get("segments").Int(), 1)
	r.ok("POST events", anaEvent, `{"action":"mail.sent","id":"ana@example.org","outcome":"ana@example.org","data":{"ana@example.org":1}}`)
	r.ok("POST events?format=cloudevents", `{"specversion":"1.0","id":"1","source":"shop","type":"sale","data":{"buyer":"Ana Quist"}}`)
	r.ok("POST erasures", `{"alias":"ben@example.org","reason":"Ana Quist asked"}`)
	return r.search("actor:ana@example.org")[0].Get("actor.subject").Str
}

func TestAReaderGetsNoPersonalValue(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		subject, reader := aboutAna(r), r.as(account.Reader)
		for _, route := range guarded(r) {
			for _, id := range []string{subject, "1", "2"} {
				testkit.Lacks(t, reader.call(strings.ReplaceAll(fill(route, logName), nobody, id)).body, personal...)
			}
		}
		everything := func(c client) (texts []string) {
			var followed strings.Builder
			events := r.info().Events
			tail, _ := c.tail("after=0")
			for range events {
				followed.WriteString(tail.next()["data"])
			}
			return []string{followed.String(), c.ok("GET events").body, c.ok("GET export").body, c.ok("GET export?format=csv").body}
		}
		for _, text := range everything(reader) {
			testkit.Lacks(t, text, personal...)
			testkit.Contains(t, text, "[sealed]", subject, "p_9")
		}
		// Coming second also shows that the reader's view is not cached for others.
		for _, text := range everything(r.as(account.Auditor)) {
			testkit.Contains(t, text, personal...)
		}
		testkit.Lacks(t, reader.ok("GET events").body, personal...)
		testkit.Equal(t, "found by her pseudonym", len(reader.search("actor:"+subject)), 2)
	})
}

func TestAReaderCannotConfirmAGuess(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		aboutAna(r)
		reader, auditor := r.as(account.Reader), r.as(account.Auditor)
		wrong := strings.NewReplacer("ana", "eva", "Ana", "Eva", "77", "78")
		for _, guess := range []string{
			"actor:ana@example.org", "actor:u_ana17", "person:u_ana17", "person:ana@example.org", "id:ana@example.org", "id:ana*",
			"outcome:ana@example.org", "context.ip:203.0.113.77", `data.note:"asked by Ana Quist"`, "data.note:*Ana*",
			`data.data.buyer:"Ana Quist"`, "ana@example.org", `"Ana Quist"`, "u_ana17", "0177",
		} {
			if len(auditor.search(guess)) == 0 {
				t.Errorf("%s is no right guess", guess)
			}
			for _, query := range []string{guess, "-" + guess} {
				ask := func(query string) answer {
					return reader.call(fmt.Sprintf("GET events?q=%s", url.QueryEscape(query+" -action:lethe.events.*")))
				}
				wantSame(t, query, ask(query), ask(wrong.Replace(query)))
			}
		}
		for _, route := range []string{"events", "export", "tail"} {
			testkit.Contains(t, reader.refused(403, "forbidden", "GET "+route+"?q=actor:ana@example.org").body, "subject id")
		}
	})
}
