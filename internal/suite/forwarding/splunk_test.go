package forwarding

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testkit"
)

// collector has one token, which may write to one index. It checks a request as Splunk's
// "Format events for HTTP Event Collector" describes it, and answers a good one with a status and a code.
func (h *hook) collector(status, code int) {
	h.on(func(w http.ResponseWriter, got request) {
		status, code := status, code
		if refusal, cause := checkCollected(got); refusal != 0 {
			status, code = refusal, cause
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"text":"about Ana Quist","code":%d}`, code)
	})
}

func checkCollected(got request) (status, code int) {
	switch token, found := strings.CutPrefix(got.header.Get("Authorization"), "Splunk "); {
	case got.path != "/services/collector/event":
		return http.StatusNotFound, http.StatusNotFound
	case !found:
		return http.StatusUnauthorized, 3
	case token != "the-token":
		return http.StatusForbidden, 4
	case got.body == "":
		return http.StatusBadRequest, 5
	}
	// A batch is objects one after another.
	decoder := json.NewDecoder(strings.NewReader(got.body))
	for decoder.DisallowUnknownFields(); decoder.More(); {
		var one struct {
			Time                            float64
			Host, Source, Sourcetype, Index string
			Event                           json.RawMessage
		}
		switch err := decoder.Decode(&one); {
		case err != nil || one.Time < 0:
			return http.StatusBadRequest, 6
		case one.Index != "" && one.Index != "audit":
			return http.StatusBadRequest, 7
		case one.Event == nil:
			return http.StatusBadRequest, 12
		}
	}
	return 0, 0
}

func TestSplunkGetsBatchesInItsOwnFormat(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	r.create(forward.Spec{Name: "splunk", Kind: forward.Splunk, URL: h.URL, Secret: "the-token", Index: "audit", Personal: true})
	r.append(awkwardEvents()...)
	r.append(slices.Repeat([]lethe.Event{{Action: "large", Data: []byte(`"` + strings.Repeat("x", 100<<10) + `"`)}}, 4)...)
	h.collector(http.StatusServiceUnavailable, 9)
	r.round()
	testkit.Contains(t, r.get("splunk").LastFailure, "it is busy")
	h.take()
	h.collector(http.StatusOK, 0)
	r.retry()

	got, stored := h.take(), r.search("")
	testkit.Equal(t, "requests", len(got), 2)
	lines := slices.Collect(strings.Lines(got[0].body + got[1].body))
	testkit.Equal(t, "events", len(lines), len(stored))
	for i, line := range lines {
		testkit.Equal(t, "the event", gjson.Get(line, "event").Raw, stored[i].Raw)
		testkit.Equal(t, "its fields", gjson.Get(line, "[source,sourcetype,index]").Raw, `["lethe:default","lethe:event","audit"]`)
	}
	testkit.Equal(t, "a time before 1970", gjson.Get(lines[2], "time").Int(), r.start.Unix())
	testkit.Equal(t, "a time", gjson.Get(lines[4], "time").Raw, "1772357400.123")

	_, _, err := r.Change(t.Context(), r.log, "splunk", forward.Change{URL: &newHook(t).URL})
	testkit.Fails(t, err, lethe.ErrInvalid)
}

func TestWhatSplunksAnswersMean(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	failure := func(name string) string { return testkit.Must(r.Test(t.Context(), r.log, name))(t).Failure }
	r.create(forward.Spec{Name: "good", Kind: forward.Splunk, URL: h.URL, Secret: "the-token"})
	r.create(forward.Spec{Name: "token", Kind: forward.Splunk, URL: h.URL, Secret: "another"})
	r.create(forward.Spec{Name: "index", Kind: forward.Splunk, URL: h.URL, Secret: "the-token", Index: "main"})
	h.answer(http.StatusOK)
	testkit.Contains(t, failure("good"), "not a collector's success")
	for answer, want := range map[[2]int]string{
		{200, 0}: "", {200, 24}: "", {200, 25}: "",
		{200, 17}: "the answer is not a collector's success; check the URL's port and path",
		{400, 22}: "the receiver answered 400 Bad Request: the token is disabled",
		{429, 26}: "the receiver answered 429 Too Many Requests: it is busy",
	} {
		h.collector(answer[0], answer[1])
		testkit.Equal(t, fmt.Sprint("the failure of ", answer), failure("good"), want)
	}
	testkit.Equal(t, "another token", failure("token"), "the receiver answered 403 Forbidden: the token is not valid")
	testkit.Contains(t, failure("index"), "may not write to that index")
}
