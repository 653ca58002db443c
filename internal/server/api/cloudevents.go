package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/problem"
)

const cloudEvents = "cloudevents"

// recordsOf returns the format of a request's records, and their text. A CloudEvent in
// binary mode, whose attributes are headers, is written as the structured one that it equals.
func recordsOf(header http.Header, format string, body io.Reader) (string, io.Reader, error) {
	contentType := header.Get("Content-Type")
	switch mayBe := format == "" || format == cloudEvents; {
	case mayBe && strings.HasPrefix(strings.ToLower(contentType), "application/cloudevents"):
		return cloudEvents, body, nil
	case !mayBe || header.Get("Ce-Specversion") == "":
		return cmp.Or(format, "native"), body, nil
	}
	event := map[string]json.RawMessage{}
	for name, values := range header {
		if attribute, is := strings.CutPrefix(strings.ToLower(name), "ce-"); is {
			value, err := url.PathUnescape(values[0])
			if err != nil || !utf8.ValidString(value) {
				return "", nil, problem.Invalid("a ce- header is not percent-encoded UTF-8")
			}
			event[attribute] = encode(value)
		}
	}
	data, err := io.ReadAll(io.LimitReader(body, lethe.MaxEventBytes+1))
	if err != nil {
		return "", nil, err
	}
	if contentType != "" {
		event["datacontenttype"] = encode(contentType)
	}
	switch mediaType, _, _ := mime.ParseMediaType(contentType); {
	case len(data) == 0:
	case len(data) > lethe.MaxEventBytes:
		return "", nil, problem.TooLarge("the event is over the limit of 1 MiB")
	case (mediaType == "" || strings.HasSuffix(mediaType, "json")) && json.Valid(data):
		event["data"] = data
	case utf8.Valid(data):
		// As text, the people that it mentions can be found.
		event["data"] = encode(string(data))
	default:
		event["data_base64"] = encode(data)
	}
	return cloudEvents, bytes.NewReader(encode(event)), nil
}

func encode[Value string | []byte | map[string]json.RawMessage](value Value) []byte {
	text, _ := json.Marshal(value) // these cannot fail
	return text
}
