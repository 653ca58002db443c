package importer

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/lethe/lethe/internal/testkit"
)

const (
	a = `{"action":"a","data":{"text":"} ] \" \\","list":[{"é":1}]}}`
	b = `{"action":"b"}`
	c = `{"action":"c"}`
)

func actions(events []string) string {
	var all strings.Builder
	for _, event := range events {
		all.WriteString(gjson.Get(event, "action").Str)
	}
	return all.String()
}

func pretty(text string) string { return gjson.Get(text, `@pretty:{"width":1}`).Raw }

func TestContainersGiveTheSameEvents(t *testing.T) {
	list := "[" + a + "," + b + "," + c + "]"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(lines(a, b, c))
		testkit.Check(t, err)
		return text
	}
	for name, text := range map[string]string{
		"NDJSON":             lines(a, b, c),
		"no final newline":   a + "\n" + b + "\n" + c,
		"CRLF, blank lines":  "\r\n" + a + "\r\n \t\r\n" + b + "\r\n" + c + "\r\n\r\n",
		"concatenated":       a + b + " " + c,
		"trailing commas":    lines(a+",", b+",", c+","),
		"pretty":             pretty(a) + pretty(b) + pretty(c),
		"list":               list,
		"pretty list":        pretty(list),
		"unindented list":    strings.ReplaceAll(pretty(list), "  ", ""),
		"two lists":          "[" + a + "]\n[" + b + "," + c + "]",
		"wrapper":            `{"Records":` + list + `}`,
		"pretty wrapper":     pretty(`{"kind":"EventList","metadata":{"items":[1]},"items":` + list + `,"next":{"x":[]}}`),
		"wrapper a line":     lines(`{"items":[`+a+`]}`, `{"items":[]}`, `{"items":[`+b+`,`+c+`]}`),
		"list of wrappers":   `[{"Records":[` + a + `]},{"Records":[` + b + `,` + c + `]}]`,
		"byte-order marks":   byteOrderMark + lines(a, b) + byteOrderMark + c,
		"UTF-16LE":           utf16(unicode.LittleEndian),
		"UTF-16BE":           utf16(unicode.BigEndian),
		"gzip":               zipped(t, list),
		"gzip, two members":  zipped(t, lines(a)) + zipped(t, lines(b, c)),
		"gzip around UTF-16": zipped(t, utf16(unicode.LittleEndian)),
	} {
		t.Run(name, func(t *testing.T) {
			byteByByte := collect(t, Options{Stdin: iotest.OneByteReader(strings.NewReader(text))}, "-")
			for _, got := range []*collected{collectText(t, text), byteByByte} {
				if !slices.Equal(got.events, []string{a, b, c}) || got.rejected != nil {
					t.Errorf("got %q", *got)
				}
			}
		})
	}
}

func TestBadRecordsAreReportedAndTheRestImported(t *testing.T) {
	huge := `{"action":"x","data":"` + strings.Repeat("x", 2*maxRecordBytes) + `"}`
	deep := `{"action":"x","data":` + strings.Repeat("[", 50_000) + strings.Repeat("]", 50_000) + `}`
	gzipped := zipped(t, lines(a, b))
	for _, test := range []struct {
		name, text, actions string
		rejected            []string
	}{
		{"cut in a string", lines(a, `{"action":"x`, b, c), "abc", []string{"f:2: not valid JSON"}},
		{"cut after a colon", lines(a, `{"action":`, b, c), "abc", []string{"f:2: not valid JSON"}},
		{"cut in a list", lines(`{"action":"x","targets":[`, a, b), "ab", []string{"f:1: not valid JSON"}},
		{"cut before the last line", lines(a, `{"data":`, b), "ab", []string{"f:2: not valid JSON"}},
		{"cut at the end", a + "\n" + `{"action":"x`, "a", []string{"f:2: the file ends inside this record"}},
		{"two bad lines", lines(`{"action":`, `oops`, a), "a", []string{"f:1: not valid JSON", "f:2: not a JSON object"}},
		{"closed early", lines(`{"action":"x"},"outcome":"failure"}`, a), "a", []string{"f:1: not valid JSON"}},
		{"a text line", lines(a, "[INFO] rotated", b), "ab", []string{"f:2: record 1: not a JSON object; the rest of the line was passed over"}},
		{"bad literal", lines(`{"action":"x","data":tru}`, a), "a", []string{"f:1: the text is not valid JSON, at byte 25"}},
		{"no action", lines(a, "", `{"actor":{"id":"u"}}`), "a", []string{"f:3: action: is required"}},
		{"Latin-1", lines("{\"action\":\"caf\xe9\"}", a), "a", []string{"f:1: " + errNotUTF8.Error()}},
		{"Latin-1 after a mark", byteOrderMark + "{\"action\":\"\xe9\"}", "", []string{"f:1: " + errNotUTF8.Error()}},
		{"items that are no objects", `[` + a + `,null,"x",[1],` + b + `]`, "ab", []string{
			"f:1: record 2: not a JSON object", "f:1: record 3: not a JSON object", "f:1: record 4: not a JSON object",
		}},
		{"bad item on one line", `[` + a + `,{"action" {}},` + b + `]`, "ab", []string{"f:1: record 2: the text is not valid JSON, at byte 11"}},
		{"cut item on its line", lines(`{"Records":[`, a+",", `{"action":"x",`, b+",", c, `]}`), "abc", []string{
			"f:3: record 2: not valid JSON; the rest of the line was passed over",
		}},
		{"pretty item without a quote", strings.Replace(pretty("["+b+","+c+"]"), `"b"`, `"b`, 1), "c", []string{
			"f:2: record 1: not valid JSON; lines 2 to 4 were passed over",
		}},
		{"open list", `{"Records":[` + a + `,`, "a", []string{"f:1: the file ends before its list of records is closed"}},
		{"an event with a wrapper's field", lines(`{"items":[],"action":"x"}`, a), "a", []string{"f:1: a record's fields stand beside a list of records"}},
		{"a record with a wrapper's field", lines(`{"auditID":"1","items":[` + b + `]}`), "", []string{"f:1: verb: missing, and a kubernetes record needs it"}},
		{"too large", lines(a, huge, b), "ab", []string{"f:2: " + causeTooLarge}},
		{"too large in a list", "[" + huge + "," + a + "]", "a", []string{"f:1: record 1: " + causeTooLarge}},
		{"too large and cut", lines(huge[:len(huge)-1]+`,"x":[`, a, b), "ab", []string{"f:1: " + causeTooLarge}},
		{"too deep", lines(deep, a), "a", []string{"f:1: " + causeTooDeep}},
		{"gzip cut short", gzipped[:len(gzipped)-4], "ab", []string{"f:3: the gzip data is cut short" + restNotRead}},
		{"gzip bomb", strings.Repeat(zipped(t, strings.Repeat(lines(b), 1<<17)), 20), "", []string{"f:1: cannot be read: " + errExpansion.Error()}},
		{
			"gzip bomb further on", strings.Repeat(zipped(t, ""), 2000) + zipped(t, lines(a)) + strings.Repeat(zipped(t, strings.Repeat(" ", 1<<20)), 48),
			"a", []string{"f:2: " + errExpansion.Error() + restNotRead},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := collectText(t, test.text)
			if actions(got.events) != test.actions || !slices.Equal(got.rejected, test.rejected) {
				t.Errorf("got %q and %q\nwant %q and %q", actions(got.events), got.rejected, test.actions, test.rejected)
			}
		})
	}
}

func TestAFileThatIsNotJSONIsGivenUp(t *testing.T) {
	got := collectText(t, strings.Repeat("[INFO] started\n", 10*maxPreamble))
	if n := len(got.rejected); n != maxPreamble+1 || !strings.HasSuffix(got.rejected[n-1], restNotRead) {
		t.Errorf("%d rejections, ending in %q", n, got.rejected[n-1])
	}
}

func TestAnEndlessRecordIsRefusedInBoundedMemory(t *testing.T) {
	var pieces []piece
	s := splitter{settings: &settings{formats: builtIn()}, emit: func(p piece) { pieces = append(pieces, p) }}
	opening, filler := strings.NewReader(`{"action":"`), []byte(strings.Repeat("x", 64<<10))
	s.reset(readerFunc(func(p []byte) (int, error) {
		if opening.Len() > 0 {
			return opening.Read(p)
		}
		return copy(p, filler), nil
	}), true, true)
	s.split(false)
	if len(pieces) != 1 || pieces[0].cause != errGap.Error()+restNotRead || len(s.space) > 3*maxRecordBytes {
		t.Errorf("got %+v with a buffer of %d bytes", pieces, len(s.space))
	}
}

func TestACutLineDoesNotHoldUpAPipe(t *testing.T) {
	var records int
	s := splitter{settings: &settings{formats: builtIn()}, emit: func(p piece) { records += min(len(p.text), 1) }}
	s.reset(io.MultiReader(strings.NewReader(lines(`{"data":`, a, b)), readerFunc(func([]byte) (int, error) {
		if records != 2 {
			t.Errorf("waited for input after %d of 2 records", records)
		}
		return 0, io.EOF
	})), true, true)
	s.split(false)
}

// A line that is cut anywhere is one rejection, and costs no other line.
func TestCutLinesNeverTakeTheirNeighbours(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var text string
		var whole, cutLines int
		for _, length := range rapid.SliceOfN(rapid.IntRange(1, 2*len(a)), 1, 12).Draw(rt, "lengths") {
			text += a[:min(length, len(a))] + "\n"
			if length >= len(a) {
				whole++
			} else {
				cutLines++
			}
		}
		got := collect(t, Options{Stdin: strings.NewReader(text)}, "-")
		if len(got.events) != whole || len(got.rejected) != cutLines {
			rt.Fatalf("%s\ngave %q", text, *got)
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{lines(a, b), pretty(`{"Records":[` + a + `]}`), `[{"auditID":"1","verb":`, `{"items":[]]`} {
		f.Add(seed)
	}
	for _, fixture := range fixtures {
		text, err := os.ReadFile(fixture.path())
		testkit.Check(f, err)
		f.Add(string(text))
	}
	f.Add(lines("seq,recorded_at,action,format,actor_id,actor_other,data", `1,2024-01-01T00:00:00Z,a,okta,'=u,"{""x"":1}","{""uuid"":1}"`))
	f.Fuzz(func(t *testing.T, text string) {
		got := collect(t, Options{Stdin: strings.NewReader(text)}, "-")
		if len(got.events)+len(got.rejected)+len(got.skipped) == 0 {
			t.Error("the input was passed over in silence")
		}
	})
}
