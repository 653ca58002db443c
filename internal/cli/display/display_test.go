package display

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"Ana Müller 山田 👩‍💻":           "Ana Müller 山田 👩‍💻",
		"a\nb\r\tc":                   `a\nb\r\tc`,
		"\x1b[2J\x07\x7f\u009b":       `\u001b[2J\u0007\u007f\u009b`,
		"\u202egpj\u2066\u061c\u2028": `\u202egpj\u2066\u061c\u2028`,
		"\x9b":                        "\ufffd",
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestEscapedJSONMeansTheSame(t *testing.T) {
	const value = "\u009b2J\u202e\x7f"
	var screen strings.Builder
	if _, err := Escaping(&screen).Write([]byte(`"` + value + "\"\n")); err != nil {
		t.Fatal(err)
	}
	var read string
	if err := json.Unmarshal([]byte(screen.String()), &read); err != nil || read != value || strings.ContainsAny(screen.String(), value[:2]) {
		t.Errorf("%q reads as %q, %v", &screen, read, err)
	}
}

func TestOptionalColumnAppearsWithItsTitle(t *testing.T) {
	var got strings.Builder
	table := NewTable(&got, 0, Column{Title: "N"}, Column{Title: "STREAM", Optional: true}, Column{Title: "DATA", Optional: true})
	for _, err := range []error{table.Add("1", "", ""), table.Flush(), table.Add("2", "", ""), table.Add("3", "", "v1"), table.Flush()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := "N\n1\nN  DATA\n2\n3  v1\n"; got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}

func TestAge(t *testing.T) {
	for age, want := range map[time.Duration]string{
		-time.Hour: "0s", 59 * time.Second: "59s", time.Minute: "1m", 24*time.Hour - 1: "23h", 1000 * 24 * time.Hour: "1,000d",
	} {
		if got := Age(age); got != want {
			t.Errorf("Age(%v) = %q, want %q", age, got, want)
		}
	}
}

func TestTable(t *testing.T) {
	for screen, want := range map[int]string{
		0:  "  N  NAME                     END\n  1  山田                     a\\nb\n100  system:serviceaccount:x  c\n",
		24: "  N  NAME           END\n  1  山田           a\\nb\n100  system…ount:x  c\n",
	} {
		var got strings.Builder
		table := NewTable(&got, screen, Column{Title: "N", Right: true}, Column{Title: "NAME", Share: 1}, Column{Title: "END"})
		for _, err := range []error{table.Add("1", "山田", "a\nb"), table.Add("100", "system:serviceaccount:x", "c"), table.Flush()} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if got.String() != want {
			t.Errorf("on a screen of %d:\n%s\nwant:\n%s", screen, &got, want)
		}
	}
}

func TestTableHoldsBackOnePageAtMost(t *testing.T) {
	var got strings.Builder
	table := NewTable(&got, 0, Column{Title: "A"})
	for range 3 * pageRows {
		if err := table.Add("a"); err != nil {
			t.Fatal(err)
		}
	}
	if lines := strings.Count(got.String(), "\n"); lines < 2*pageRows || strings.Count(got.String(), "A") != 1 {
		t.Errorf("wrote %d lines and %d titles", lines, strings.Count(got.String(), "A"))
	}
}

func TestProgressWaitsAMomentAndNeedsATerminal(t *testing.T) {
	var screen strings.Builder
	if NewMessages(&screen, false).Progress("Working", Events) != nil {
		t.Error("there is a bar without a terminal")
	}
	messages, clock := NewMessages(&screen, true), time.Now()
	messages.now = func() time.Time { return clock }
	progress := messages.Progress("Working", Events)
	if progress(10, 100); screen.Len() != 0 {
		t.Errorf("drew %q at once", &screen)
	}
	clock = clock.Add(quiet)
	if progress(50, 100); !strings.Contains(screen.String(), "50%") {
		t.Errorf("drew %q after a moment", &screen)
	}
	if messages.Print("note\n"); !strings.HasSuffix(screen.String(), " \rnote\n") {
		t.Errorf("a message did not clear the bar: %q", &screen)
	}
}
