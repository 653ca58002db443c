//go:build linux

package parts

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// eventLimits hold for every way in.
func eventLimits(send func(event string) error) []limit {
	return []limit{
		{"an event's size", mib, "1 MiB", func(n int) error { return send(padded(n, `{"action":"large","data":{"text":"*"}}`)) }},
		{"an event's depth", 64, "64 levels", func(n int) error {
			return send(`{"action":"deep","data":` + strings.Repeat(`{"a":`, n-1) + "1" + strings.Repeat("}", n))
		}},
		{"an event's people", 1000, "1,000", func(n int) error {
			return send(`{"action":"crowded","targets":[` + listOf(n, `{"email":"p#@example.org"}`, ",") + `]}`)
		}},
		{"a stream's name", 1024, "1024 bytes", func(n int) error { return send(`{"action":"streamed","stream":"` + padded(n, "*") + `"}`) }},
	}
}

func TestLimitsOfTheCommands(t *testing.T) {
	t.Parallel()
	s, private := newShell(t, "LETHE_DATA="+t.TempDir()), filepath.Join(t.TempDir(), "private")
	runs := func(line func(int) string) func(int) error {
		return func(n int) error { return testkit.ErrOf(s.tryCapped(line(n))) }
	}
	imports := func(flags string, content func(int) string) func(int) error {
		return runs(func(n int) string { return "lethe import " + flags + " " + writeFile(t, content(n)) })
	}
	collects := func(flags string, page int) string {
		return "lethe-gc --dir " + private + " " + flags + " " + writeFile(t, fmt.Sprintf(`{"version":1,"mutation":"gc","page":{"after":"","limit":%d}}`, page))
	}
	tryLimits(t, eventLimits(func(event string) error {
		return testkit.ErrOf(s.tryCapped("lethe import " + writeFile(t, event+"\n")))
	})...)
	tryLimits(t,
		limit{"a log's name", 64, "64 letters", runs(func(n int) string { return "lethe log create " + padded(n, "*") })},
		limit{"hours under two days of retention", 24, "minimum of 1d", runs(func(n int) string { return fmt.Sprintf("lethe retention set --keep %dh", 48-n) })},
		limit{"a file of rules", 256 * kib, "256 KiB", runs(func(n int) string {
			return "lethe import --rules " + writeFile(t, padded(n, "name: shop\naction: verb\ntime_optional: true\n# *\n")) + " " + writeFile(t, `{"verb":"sold"}`)
		})},
		limit{"lines up to the end of a CSV's header", 100, "nor a CSV whose header", imports("--format csv", func(n int) string {
			return strings.Repeat("A report\n", n-1) + "time,action,email\n2026-01-01T00:00:00Z,listed,ana@example.org\n"
		})},
		limit{"a mutation id", 64, "64 letters", runs(func(n int) string { return "lethe owner provision --dir " + private + " --mutation " + padded(n, "*") })},
		limit{"a code's lifetime", 86400, "1d", runs(func(n int) string {
			return fmt.Sprintf("lethe owner challenge --dir %s --mutation code --expires %ds", private, n)
		})},
		limit{"a page of lethe-gc", 64, "1 to 64", runs(func(n int) string { return collects("", n) })},
		limit{"years of a replay period", 10, "10 years", runs(func(n int) string { return collects(fmt.Sprintf("--replay-period %dy", n), 1) })},
		limit{"days under 60 of an audit period", 30, "30 days", runs(func(n int) string { return collects(fmt.Sprintf("--audit-period %dd", 60-n), 1) })},
	)
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	split := func(rest, item int) func(int) error {
		return imports("", func(n int) string {
			return `{"id":{"time":"2026-01-01T00:00:00Z","applicationName":"drive"},"note":"` + padded(rest, "*") + `","events":[` + listOf(n, padded(item, `{"name":"e#","note":"*"}`), ",") + `]}`
		})
	}
	tryLimits(t,
		limit{"the events of one record", 16, "too many items", split(100*kib, 24)},
		limit{"the events of a large record", 19, "too many items", split(880*kib, 20*kib)},
		limit{"hundreds of items that rules take through 10,000 fields", 29, "30 million steps", imports("", func(n int) string {
			return `{"kind":"Event","auditID":"a","verb":"list","requestReceivedTimestamp":"2026-01-01T00:00:00Z",` + listOf(10_000, `"x#":1`, ",") +
				`,"responseObject":{"items":[` + listOf(n*100, `{"spec":{"username":"u"}}`, ",") + `]}}`
		})},
		limit{"a provider's secret", 16 * kib, "16 KiB", runs(func(n int) string {
			return "lethe provider set okta --client-id lethe --issuer " + receiver.URL + " --client-secret-file " + writeFile(t, padded(n, "*"))
		})},
		limit{"the entries of a delivery's directory", 64, "more than 64 entries", runs(func(n int) string {
			private = filepath.Join(t.TempDir(), "private")
			testkit.Check(t, os.Mkdir(private, 0o700))
			for i := range n {
				testkit.Check(t, os.WriteFile(filepath.Join(private, fmt.Sprint("note-", i)), nil, 0o600))
			}
			return collects("", 1)
		})},
	)
	create := runs(func(n int) string {
		return fmt.Sprintf("lethe forward create hook-%d --kind webhook --url %s", n, receiver.URL)
	})
	for n := range 16 {
		testkit.Check(t, create(n))
	}
	says(t, create(16), "16 destinations")
	s.holds("action:large,deep,crowded,streamed", 4)
	testkit.Must(s.tryCapped("lethe verify"))(t)
}

// letters never ends.
type letters struct{}

func (letters) Read(buffer []byte) (int, error) {
	return copy(buffer, bytes.Repeat([]byte{'x'}, len(buffer))), nil
}

func TestInputThatNeverEnds(t *testing.T) {
	t.Parallel()
	s := newShell(t, "LETHE_DATA="+t.TempDir())
	s.run("lethe log create default")
	key := s.run("lethe public-key")
	for _, c := range []struct{ line, start, refusal string }{
		{"import -", `{"action":"first"}` + "\n" + `{"action":"`, "256 MiB"},
		{"import --format csv -", "time,action,email\n2026-01-01T00:00:00Z,\"", "a row is larger"},
		{"verify --bundle - --public-key " + key, `{"lethe_bundle":"`, "128 MiB"},
	} {
		command := s.capped(commandMemory, "lethe", strings.Fields(c.line)...)
		command.Stdin = io.MultiReader(strings.NewReader(c.start), letters{})
		says(t, testkit.ErrOf(outputOf(t, command)), c.refusal)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	testkit.Must(io.Copy(packer, io.MultiReader(strings.NewReader(`{"action":"`), io.LimitReader(letters{}, 32*mib))))(t)
	testkit.Check(t, packer.Close())
	bomb := filepath.Join(t.TempDir(), "events.gz")
	testkit.Check(t, os.WriteFile(bomb, bytes.Repeat(packed.Bytes(), 1000), 0o600))
	says(t, testkit.ErrOf(s.tryCapped("lethe import "+bomb)), "500 times")
}

func TestLimitsOfTheAPI(t *testing.T) {
	t.Parallel()
	s := newShell(t, "LETHE_DATA="+t.TempDir())
	c := s.serveCapped()
	const events, viewers = "POST /v1/logs/default/events", "POST /v1/logs/default/viewer-tokens"
	viewer := func(more string) string { return `{"origins":["https://app.example.org"],` + more + `}` }
	tryLimits(t, eventLimits(func(event string) error { return testkit.ErrOf(c.call(events, event)) })...)
	tryLimits(t,
		limit{"an append's events", 10_000, "10000 events", c.sends(events, func(n int) string { return listOf(n, `{"action":"many","actor":{"email":"p#@example.org"}}`, "\n") })},
		limit{"an append's size", 32 * mib, "413", c.sends(events, func(n int) string {
			line := `{"action":"heavy","data":{"text":"*"}}` + "\n"
			return strings.Repeat(padded(mib/2, line), 63) + padded(n-63*mib/2, line)
		})},
		limit{"another body", 512 * kib, "413", c.sends(viewers, func(n int) string { return fmt.Sprintf("%-*s", n, viewer(`"seconds":1`)) })},
		limit{"an idempotency key", 255, "255", func(n int) error {
			return testkit.ErrOf(c.call(events, `{"action":"once"}`, "Idempotency-Key", padded(n, "*")))
		}},
		limit{"a page of events", 10_000, "10000", func(n int) error {
			return testkit.ErrOf(c.call(fmt.Sprint("GET /v1/logs/default/events?q=action:many&limit=", n), ""))
		}},
		limit{"a viewer's origins", 8, "body.origins", c.sends(viewers, func(n int) string { return `{"origins":[` + listOf(n, `"https://app#.example.org"`, ",") + `]}` })},
		limit{"a viewer's filter", 1024, "1024", c.sends(viewers, func(n int) string { return viewer(`"filter":"` + padded(n, "action:*") + `"`) })},
		limit{"a viewer's seconds", 3600, "3600", c.sends(viewers, func(n int) string { return viewer(fmt.Sprint(`"seconds":`, n)) })},
	)
	page := testkit.Must(c.call("GET /v1/logs/default/events?q=action:heavy&limit=64", ""))(t)
	if len(page.Raw) > 5*mib || page.Get("next_cursor").Str == "" {
		t.Errorf("a page of large events has %d bytes, and the cursor %q", len(page.Raw), page.Get("next_cursor").Str)
	}
	s.holds("action:large,deep,crowded,streamed,heavy,once", 4+64+1)
	testkit.Must(s.tryCapped("lethe verify"))(t)
}

func TestLimitsOfSCIM(t *testing.T) {
	t.Parallel()
	c := newShell(t, "LETHE_DATA="+t.TempDir()).serveCapped()
	const users, groups = "/scim/v2/default/Users", "/scim/v2/default/Groups"
	id := testkit.Must(c.call("POST "+users, `{"userName":"ana"}`))(t).Get("id").Str
	user, group := users+"/"+id, groups+"/"+testkit.Must(c.call("POST "+groups, `{"displayName":"staff"}`))(t).Get("id").Str
	patch := func(operation string) func(int) string {
		return func(n int) string { return `{"Operations":[` + listOf(n, operation, ",") + `]}` }
	}
	filters := func(filter func(int) string) func(int) error {
		return func(n int) error {
			return testkit.ErrOf(c.call("GET "+users+"?filter="+url.QueryEscape(filter(n)), ""))
		}
	}
	tryLimits(t,
		limit{"a login", 512, "512", c.sends("PUT "+user, func(n int) string { return `{"userName":"` + padded(n, "*") + `"}` })},
		limit{"a name", 512, "512", c.sends("PUT "+user, func(n int) string { return `{"userName":"ana","displayName":"` + padded(n, "*") + `"}` })},
		limit{"an outside id", 512, "512", c.sends("PUT "+user, func(n int) string { return `{"userName":"ana","externalId":"` + padded(n, "*") + `"}` })},
		limit{"a user's attributes", 64 * kib, "64 KiB", c.sends("PUT "+user, func(n int) string { return `{"userName":"ana",` + padded(n, `{"title":"*"}`)[1:] })},
		limit{"a list's values", 100, "100", c.sends("PUT "+user, func(n int) string {
			return `{"userName":"ana","emails":[` + listOf(n, `{"value":"a#@example.org"}`, ",") + `]}`
		})},
		limit{"a request about a user", 256 * kib, "413", c.sends("PUT "+user, func(n int) string { return padded(n, `{"userName":"ana","password":"*"}`) })},
		limit{"a user's operations", 1000, "1000", c.sends("PATCH "+user, patch(`{"op":"replace","path":"emails[type eq \"work\"].value","value":"w#@example.org"}`))},
		limit{"a request about a group", 8 * mib, "413", c.sends("PUT "+group, func(n int) string { return padded(n, `{"displayName":"staff","note":"*"}`) })},
		limit{"a group's operations", 10_000, "10000", c.sends("PATCH "+group, patch(`{"op":"add","path":"members[value eq \"`+id+`\"]"}`))},
		limit{"a filter's size", 4 * kib, "4 KiB", filters(func(n int) string { return padded(n, listOf(200, `title eq "#"`, " or ")+` or title eq "*"`) })},
		limit{"a filter's depth", 4, "4 levels", filters(func(n int) string {
			return strings.Repeat("(", n) + listOf(200, `title eq "#"`, " or ") + strings.Repeat(")", n)
		})},
	)
	for n := range 1000 {
		testkit.Must(c.call("POST "+users, fmt.Sprintf(`{"userName":"user-%d"}`, n)))(t)
	}
	for count, want := range map[string]string{"": "[1001,100]", "1000": "[1001,1000]", "1001": "[1001,1000]", "0": "[1001,0]"} {
		if got := testkit.Must(c.call("GET "+users+"?count="+count, ""))(t).Get("[totalResults,Resources.#]").Raw; got != want {
			t.Errorf("count=%s gives a total and a page of %s, want %s", count, got, want)
		}
	}
	for _, path := range []string{"Schemas", "ResourceTypes", "ServiceProviderConfig"} {
		says(t, testkit.ErrOf(c.call("GET /scim/v2/default/"+path+"?filter=id+pr", "")), "403")
	}
}
