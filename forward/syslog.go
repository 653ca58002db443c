package forward

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/lethe/lethe"
)

const (
	// priority is the facility "log audit" with the severity "informational".
	priority = 13*8 + 6
	// maxMessageBytes is under rsyslog's default limit. A receiver cuts a longer message, and
	// may take the rest for one of its own, with a header that the event's author chose.
	maxMessageBytes = 8000
	// partBytes of an event fit a message even if quoting doubles them.
	partBytes = 3800
	// minGrace is the least time that a receiver is given to turn a connection away.
	minGrace = 50 * time.Millisecond
)

// syslog writes RFC 5424 messages, framed by their length as RFC 5425 and RFC 6587 have it.
type syslog struct{ way }

func (syslog) batchBytes() int { return 1 << 20 }
func (syslog) close()          {}

func (s syslog) send(ctx context.Context, events []lethe.StoredEvent) error {
	var frames []byte
	for i := range events {
		frames = appendFrames(frames, &events[i])
	}
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.hand(bounded, frames); bounded.Err() != nil && err != nil {
		return s.networkFailure(bounded.Err())
	} else if err != nil {
		return s.networkFailure(err)
	}
	return nil
}

// hand makes up for syslog having no acknowledgement. It uses a connection once, closes its
// own side, and waits for the receiver to close the other, which that does on reading the
// end. One that goes away with bytes unread resets the connection instead.
func (s syslog) hand(ctx context.Context, frames []byte) error {
	began := time.Now()
	dial := s.dialer.DialContext
	if isSecure(s.url) {
		dial = (&tls.Dialer{NetDialer: s.dialer, Config: s.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", s.url.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	grace := minGrace + min(2*time.Since(began), time.Second)
	ended := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.Discard, conn)
		ended <- err
	}()
	if _, err := conn.Write(frames); err != nil {
		return err
	}
	// A close that comes before ours, as from a balancer with nobody behind it, confirms nothing.
	select {
	case err := <-ended:
		return cmp.Or(err, net.ErrClosed)
	case <-time.After(grace):
	}
	if err := conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		return err
	}
	return <-ended
}

// plainAction is one that can be a message's MSGID.
var plainAction = regexp.MustCompile(`^[A-Za-z0-9._:-]{1,32}$`)

// appendFrames adds an event as one message, or in parts if it is too long for one.
func appendFrames(frames []byte, event *lethe.StoredEvent) []byte {
	id := "-"
	if plainAction.MatchString(event.Action) {
		id = event.Action
	}
	header := fmt.Sprintf("<%d>1 %s - lethe %s %s - ", priority, headerTime(event).Format("2006-01-02T15:04:05.000000Z"), event.Log, id)
	add := func(message []byte) {
		frames = fmt.Appendf(frames, "%d %s%s", len(header)+len(message), header, message)
	}
	text := printable(event.JSON)
	if len(header)+len(text) <= maxMessageBytes {
		add(text)
		return frames
	}
	parts := slices.Collect(slices.Chunk(text, partBytes))
	for i, part := range parts {
		add(fmt.Appendf(nil, `{"seq":%d,"part":%d,"parts":%d,"text":%q}`, event.Seq, i+1, len(parts), part))
	}
	return frames
}

// printable returns the same JSON in printable ASCII, which no receiver or terminal takes for
// a line break or a command. Compact JSON has other characters only inside its strings.
func printable(compact []byte) []byte {
	text := make([]byte, 0, len(compact))
	for _, r := range string(compact) {
		if ' ' <= r && r <= '~' {
			text = append(text, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
	}
	return text
}
