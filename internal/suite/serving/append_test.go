package serving

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testkit.Must(io.WriteString(w, text))(t)
	testkit.Check(t, w.Close())
	return packed.String()
}

func TestAppendTakesEveryShape(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		const a, b = `{"id":"a","action":"one","data":{"n":1.10,"big":12345678901234567890,"html":"<b>&"}}`, `{"id":"b","action":"two"}`
		testkit.Equal(t, "one", r.ok("POST events", a).body, `{"appended":1,"duplicates":0,"last_seq":1}`+"\n")
		testkit.Equal(t, "an array", r.ok("POST events", "[", a+",", b, "]").body, `{"appended":1,"duplicates":1,"last_seq":2}`+"\n")
		for _, body := range []string{a + "\n" + b, "\ufeff" + a + "\r\n" + b + "\r\n", gzipped(t, a+"\n"+b)} {
			testkit.Equal(t, "NDJSON", r.ok("POST events", body).body, `{"appended":0,"duplicates":2,"last_seq":2}`+"\n")
		}
		testkit.Equal(t, "read back", r.search("id:a")[0].Get("data").Raw, `{"n":1.10,"big":12345678901234567890,"html":"<b>&"}`)
		r.ok("POST events", benEvent)
		testkit.Equal(t, "an event with no id is stored each time", r.ok("POST events", benEvent).get("appended").Int(), 1)
	})
}

func TestABatchIsAllOrNothing(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		for field, bad := range map[string]string{
			"time":   `{"action":"a","time":"ana@example.org"}`,
			"action": `{"action":"mail to ana@example.org"}`,
			"actor":  `{"action":"a","actor":{"name":"Ana Quist"}}`,
			"colour": `{"action":"a","colour":"Ana Quist"}`,
		} {
			for _, body := range []string{"[" + anaEvent + "," + benEvent + "," + bad + "]", anaEvent + "\n" + benEvent + "\n" + bad} {
				got := r.refused(400, "invalid", "POST events", body)
				testkit.Equal(t, "item", got.get("item").Int(), 3)
				testkit.Contains(t, got.get("detail").Str, "event 3", field)
				if field != "colour" { // which is no field of an event
					testkit.Contains(t, got.get("field").Str, field)
				}
				testkit.Lacks(t, got.body, personal...)
			}
		}
		testkit.Lacks(t, r.refused(400, "invalid", "POST events", benEvent, `{"action":"a","ana@example.org":1}`).body, personal...)
		testkit.Lacks(t, r.refused(400, "invalid", "POST events", "["+benEvent+","+anaEvent[:80]).body, personal...)
		r.refused(400, "invalid", "POST events", "["+benEvent+","+anaEvent)
		testkit.Equal(t, "events", r.info().Events, 0)
		testkit.Equal(t, "aliases", r.text(`SELECT count(*) FROM lethe_aliases`), "0")
	})
}

// endless is a body that starts with some text and repeats another. It counts what is read.
type endless struct {
	start, repeated string
	read            int
}

func (e *endless) Read(buffer []byte) (n int, _ error) {
	if e.read < len(e.start) {
		n = copy(buffer, e.start[e.read:])
	} else {
		n = copy(buffer, e.repeated[(e.read-len(e.start))%len(e.repeated):])
	}
	e.read += n
	return n, nil
}

// The handler is called directly, because a socket's buffers would hide how much was read.
func TestARequestPastALimitIsNotReadInFull(t *testing.T) {
	r := onPostgres(t).serve(server.Options{})
	const slack = 1 << 20
	filler := strings.Repeat("x", 4096)
	for name, c := range map[string]struct {
		route, says string
		body        endless
		length      int64
		most        int
	}{
		"a stated length": {"POST events", "32 MiB", endless{repeated: " "}, lethe.MaxBatchBytes + 1, 0},
		"bytes":           {"POST events", "32 MiB", endless{repeated: strings.Repeat(" ", 4096)}, -1, lethe.MaxBatchBytes + slack},
		"one event":       {"POST events", "1 MiB", endless{start: `{"action":"a","data":"`, repeated: filler}, -1, 3 * slack},
		"events":          {"POST events", "10000 events", endless{repeated: `{"action":"a"}` + "\n"}, -1, 2 * slack},
		"another body":    {"POST erasures", "512 KiB", endless{start: `{"reason":"`, repeated: filler}, -1, slack},
	} {
		request, recorder := r.request(t.Context(), c.route, io.NopCloser(&c.body)), httptest.NewRecorder()
		request.ContentLength = c.length
		r.server.ServeHTTP(recorder, request)
		if recorder.Code != 413 || c.body.read > c.most || !strings.Contains(recorder.Body.String(), c.says) {
			t.Errorf("%s: after %d bytes, got %s", name, c.body.read, recorder.Body)
		}
	}
	testkit.Equal(t, "events", r.info().Events, 0)
}
