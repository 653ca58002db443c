package serving

import (
	"strings"
	"testing"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheServerIsAKubernetesAuditWebhook(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		const list = `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[{"level":"Metadata","auditID":"a1",
			"stage":"ResponseComplete","requestURI":"/api/v1/pods","verb":"list","user":{"username":"zora"},"sourceIPs":["203.0.113.9"],
			"objectRef":{"resource":"pods"},"responseStatus":{"code":200},"stageTimestamp":"2026-05-01T10:00:00.000001Z",
			"requestReceivedTimestamp":"2026-05-01T10:00:00.000000Z"}]}`
		const route = "POST events?format=kubernetes&timeout=30s"
		testkit.Equal(t, "appended", r.ok(route, list).get("appended").Int(), 1)
		testkit.Equal(t, "a retry", r.ok(route, list).get("duplicates").Int(), 1)
		testkit.Equal(t, "her events", len(r.search("actor:zora")), 1)
		r.refused(400, "invalid", "POST events?format=nothing", list)
	})
}

func TestTheServerIsACloudEventsSink(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		const structured = `{"data":{"user":"zora@example.org","n":1.10},"datacontenttype":"application/json","id":"1","source":"/shop",` +
			`"specversion":"1.0","subject":"a b","time":"2026-05-01T10:00:00Z","type":"order.paid"}`
		binary := r.with("ce-specversion", "1.0").with("ce-id", "1").with("ce-source", "/shop").with("ce-type", "order.paid").
			with("ce-subject", "a%20b").with("ce-time", "2026-05-01T10:00:00Z")
		testkit.Equal(t, "structured", r.with("Content-Type", "application/cloudevents+json").ok("POST events", structured).get("appended").Int(), 1)
		batch := r.with("Content-Type", "application/cloudevents-batch+json").ok("POST events", "[", structured, "]")
		testkit.Equal(t, "the same in a batch", batch.get("duplicates").Int(), 1)
		same := binary.with("Content-Type", "application/json").ok("POST events", `{"user":"zora@example.org","n":1.10}`)
		testkit.Equal(t, "the same in binary mode", same.get("duplicates").Int(), 1)

		binary.with("ce-id", "2").with("Content-Type", "text/plain").ok("POST events?format=cloudevents", "ask zora@example.org")
		binary.with("ce-id", "3").with("Content-Type", "application/octet-stream").ok("POST events", "\xff\x00")
		testkit.Equal(t, "bytes", r.search("id:3")[0].Get("data.data_base64").Str, "/wA=")
		testkit.Equal(t, "her events", len(r.search("person:zora@example.org")), 2)
		if seen := r.as(account.Reader).ok("GET events").body; strings.Contains(seen, "zora") {
			t.Errorf("a reader sees her: %s", seen)
		}
		binary.with("ce-subject", "%zz").refused(400, "invalid", "POST events", "{}")
		binary.refused(413, "too_large", "POST events", strings.Repeat("x", 1<<20+1))
	})
}
