package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

const (
	eventBytes = 600
	lineBytes  = eventBytes + len("\n")
	actors     = 10_000
	busyActors = 100
	targets    = 50_000
)

// firstEventAt is long enough ago for a prune to take every event.
var firstEventAt = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

var (
	givenNames  = strings.Fields("Ana Benedikt Chloé Dmitri Esther Farid Grace Hiroshi Ingrid João Kwame Leila Mateo Nadia Oskar Priya Quentin Rosa Søren Tamar")
	familyNames = strings.Fields("Müller Okafor Tanaka Silva Novak Haddad Larsen Moreau Kowalski Ibrahim Rossi Nguyen Petrov García Cohen Singh Byrne Yilmaz Chen Mensah")
	objects     = strings.Fields("document project invoice report")
	verbs       = strings.Fields("viewed created updated shared deleted")
	words       = strings.Fields(`access account added after approval archive audit before billing budget
		changed comment contract copy customer draft export field folder from granted group invoice
		label limit link member moved order owner page payment pending plan policy quarter region
		removed renamed report request review role schedule section setting status team version`)
)

func actorID(actor int) string { return fmt.Sprintf("u_%05d", actor) }

// writeEvents makes the input file, or fails with [os.ErrExist]. The same number
// always gives the same bytes.
func writeEvents(path string, events int) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriterSize(file, 1<<20)
	random := rand.New(rand.NewPCG(1, 2))
	at := firstEventAt
	var line []byte
	for range events {
		at = at.Add(time.Duration(1+random.IntN(20_000)) * time.Microsecond)
		line = outline{at: at, actor: pickActor(random), bytes: eventBytes}.appendTo(line[:0], random)
		if len(line) != lineBytes {
			return fmt.Errorf("made an event of %d bytes, not %d", len(line)-1, eventBytes)
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func pickActor(random *rand.Rand) int {
	actor := busyActors + random.IntN(actors-busyActors)
	if random.IntN(5) == 0 {
		actor = random.IntN(busyActors)
	}
	return actor
}

// An outline is what is not random about an event.
type outline struct {
	// at is left out if it is zero.
	at           time.Time
	actor, bytes int
	// others are people among the targets.
	others int
	word   string
}

// appendTo writes the event and a line feed to an empty line.
func (o outline) appendTo(line []byte, random *rand.Rand) []byte {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	actor := o.actor
	target := random.IntN(targets)
	object := objects[target%len(objects)]
	outcome := "success"
	if random.IntN(50) == 0 {
		outcome = "failure"
	}

	line = fmt.Appendf(line, `{"id":"%016x%016x","source":"bench","action":"%s.%s",`, random.Uint64(), random.Uint64(), object, pick(verbs))
	if !o.at.IsZero() {
		line = append(o.at.AppendFormat(append(line, `"time":"`...), time.RFC3339Nano), `",`...)
	}
	line = fmt.Appendf(line, `"actor":{"type":"user","id":"%s","name":"%s %s","email":"person%d@example.org"},`,
		actorID(actor), givenNames[actor%len(givenNames)], familyNames[actor/len(givenNames)%len(familyNames)], actor)
	line = fmt.Appendf(line, `"targets":[{"type":"%s","id":"t_%05d"}`, object, target)
	for other := range o.others {
		person := (target + other) % actors
		line = fmt.Appendf(line, `,{"type":"user","id":"%s","email":"person%d@example.org"}`, actorID(person), person)
	}
	line = fmt.Appendf(line, `],"context":{"ip":"198.18.%d.%d","user_agent":"Mozilla/5.0 (X11; Linux x86_64) Firefox/%d.0"},`,
		actor%256, random.IntN(256), 120+actor%20)
	line = fmt.Appendf(line, `"outcome":"%s","data":{"request":"%016x","duration_ms":%d,"note":"`,
		outcome, random.Uint64(), random.IntN(2000))

	// Words, because one repeated byte would flatter whoever compresses.
	const end = "\"}}\n"
	length := o.bytes + len("\n") - len(end)
	if o.word != "" {
		line = append(append(line, o.word...), ' ')
	}
	for len(line) < length {
		line = append(append(line, pick(words)...), ' ')
	}
	return append(line[:length], end...)
}

// eventReader streams the input file. It is not safe for concurrent use.
type eventReader struct {
	*os.File
	lines *bufio.Reader
}

func openEvents(path string) (eventReader, error) {
	file, err := os.Open(path)
	return eventReader{file, bufio.NewReaderSize(file, 256<<10)}, err
}

// next reads one event into buffer. It returns nil after the last.
func (r eventReader) next(buffer *[lineBytes]byte) ([]byte, error) {
	if _, err := io.ReadFull(r.lines, buffer[:]); err != nil {
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return nil, err
	}
	return buffer[:eventBytes], nil
}

// eachEvent calls visit with each event, which is valid only during the call.
func eachEvent(path string, visit func(event []byte) error) error {
	events, err := openEvents(path)
	if err != nil {
		return err
	}
	defer events.Close()
	var buffer [lineBytes]byte
	for {
		event, err := events.next(&buffer)
		if event == nil {
			return err
		}
		if err := visit(event); err != nil {
			return err
		}
	}
}

// eventsByActor counts the input's events.
func eventsByActor(path string) (map[string]int, error) {
	counts := map[string]int{}
	return counts, eachEvent(path, func(event []byte) error {
		counts[actorOf(event)]++
		return nil
	})
}

// These rely on the layout above, so that a peer gets its columns without paying
// for a JSON parser.
func actorOf(event []byte) string  { return stringAfter(event, `"user","id":"`) }
func actionOf(event []byte) string { return stringAfter(event, `"action":"`) }
func timeOf(event []byte) (time.Time, error) {
	return time.Parse(time.RFC3339Nano, stringAfter(event, `"time":"`))
}

func stringAfter(event []byte, opening string) string {
	_, rest, _ := bytes.Cut(event, []byte(opening))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(value)
}
