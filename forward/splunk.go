package forward

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/lethe/lethe"
)

// splunk posts to an HTTP Event Collector.
type splunk struct {
	poster
	token, index string
}

func newSplunk(p poster, token, index string) splunk {
	if len(p.url.Path) <= 1 {
		p.url.Path = "/services/collector/event"
	}
	return splunk{p, token, index}
}

// batchBytes keeps a request, with what goes around each event, well under a megabyte.
func (splunk) batchBytes() int { return 256 << 10 }

// splunkCodes are the collector's refusals that an admin can mend.
var splunkCodes = map[int]string{
	1: "the token is disabled", 22: "the token is disabled",
	4: "the token is not valid", 21: "the token is not valid",
	6: "it cannot read the request",
	7: "the token may not write to that index, or there is no such index",
	9: "it is busy", 26: "it is busy",
	10: "the token wants indexer acknowledgement, which must be off",
}

// splunkTaken are the codes of success. The last two also warn that a queue is nearly full,
// and sending those events again would fill it further.
var splunkTaken = []int{0, 24, 25}

func (s splunk) send(ctx context.Context, events []lethe.StoredEvent) error {
	var body bytes.Buffer
	for i := range events {
		at := headerTime(&events[i])
		err := appendJSON(&body, struct {
			Time       json.Number     `json:"time"`
			Source     string          `json:"source"`
			Sourcetype string          `json:"sourcetype"`
			Index      string          `json:"index,omitempty"`
			Event      json.RawMessage `json:"event"`
		}{json.Number(fmt.Sprintf("%d.%03d", at.Unix(), at.UnixMilli()%1000)), "lethe:" + events[i].Log, "lethe:event", s.index, events[i].JSON})
		if err != nil {
			return err
		}
	}
	got, refused := s.post(ctx, http.Header{"Authorization": {"Splunk " + s.token}}, body.Bytes())
	reply := struct{ Code int }{Code: -1}
	_ = json.Unmarshal(got.body, &reply) // what is not a collector's answer has no code
	switch meaning, isKnown := splunkCodes[reply.Code]; {
	case refused == nil && slices.Contains(splunkTaken, reply.Code):
		return nil
	case refused == nil:
		// A sign-in page answers 200 too, and the events would be lost.
		refused = &failure{text: "the answer is not a collector's success; check the URL's port and path"}
	case isKnown:
		refused.text += ": " + meaning
	}
	return refused
}
