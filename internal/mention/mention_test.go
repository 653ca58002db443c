package mention_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/fold"
	"github.com/lethe/lethe/internal/mention"
)

func TestFold(t *testing.T) {
	for text, want := range map[string]string{
		"Ana@Example.ORG": "ana@example.org",
		"MU\u0308LLER":    "müller",
		"Groß":            "gross",
		"ＡＮＡ＠example.org": "ana@example.org",
		"ΟΔΥΣΣΕΥΣ":        fold.Text("Οδυσσευς"),
	} {
		if got := fold.Text(text); got != want {
			t.Errorf("fold.Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"ana@example.org":                           "ana@example.org",
		"Write to Ana@Example.org.":                 "ana@example.org",
		"Ana <ana@example.org>, 'ben@example.org'":  "ana@example.org ben@example.org",
		"mailto:o'neil+tag@mail.example.co.uk?cc=1": "o'neil+tag@mail.example.co.uk",
		"/users?email=ana%40example.org&page=2":     "ana@example.org",
		"ana@example.org-1234":                      "ana@example.org",
		"ana@example.org...and more":                "ana@example.org",
		"jürgen@münchen.example":                    "jürgen@münchen.example",
		"ana@example.xn--p1ai":                      "ana@example.xn--p1ai",
		"请联系ana@example.org获取":                      "ana@example.org",
		"@@ana@example.org":                         "ana@example.org",
		"lib@1.2.3":                                 "",
		"nginx@sha256:abc":                          "",
		"@example.org":                              "",
		"ana@":                                      "",
	} {
		if got := strings.Join(mention.Addresses(mention.Readable(text)), " "); got != want {
			t.Errorf("the addresses in %q are %q, want %q", text, got, want)
		}
	}
}

func TestHasName(t *testing.T) {
	for _, test := range []struct {
		text, name string
		want       bool
	}{
		{"Mark", "mark", true},
		{"thanks, MARK!", "mark", true},
		{"marketing by mark", "mark", true},
		{"/home/mark/notes", "mark", true},
		{"user_mark", "mark", true},
		{"Ana Müllers Konto", "ana müller", true},
		{"Ana%20M%C3%BCller", "ana müller", true},
		{"请王伟确认", "王伟", true},
		{"marketing", "mark", false},
		{"denmark", "mark", false},
		{"mark2", "mark", false},
		{"Diana Müller", "ana müller", false},
		{"anything", "", false},
	} {
		if got := mention.HasName(mention.Readable(test.text), test.name); got != test.want {
			t.Errorf("HasName(%q, %q) = %v", test.text, test.name, got)
		}
	}
}

func TestHasIP(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {"203.0.113.7", "from 203.0.113.7.", "203.0.113.7:443", "203.0.113.7.443", "203.0.113.0/24",
			"2001:db8::1", "[2001:db8::1]:443", "ip:2001:db8::1", "::1", "fe80::1%eth0"},
		false: {"", "1.2.3", "300.1.2.3", "1.3.6.1.4.1.9", "09:30:00", "2026-03-01t09:30:00z", "add::face", "00:1b:44:11:3a:b7", "arn:aws:iam::111122223333:root"},
	} {
		for _, text := range texts {
			if mention.HasIP(text) != want {
				t.Errorf("HasIP(%q) = %v", text, !want)
			}
		}
	}
}

func TestWords(t *testing.T) {
	if got := mention.Words("müller-lüdenscheidt, ana (2)"); !slices.Equal(got, []string{"müller", "lüdenscheidt", "ana", "2"}) {
		t.Errorf("the words are %q", got)
	}
}

func FuzzMentions(f *testing.F) {
	for _, text := range []string{"a@b.co", "%ff%40@.", "\xff@\xff.\xff", "@.@..@a.b-", "::1:", "王@王.王王", "1.1.1.1.1."} {
		f.Add(text, "a")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		folded := mention.Readable(text)
		for _, address := range mention.Addresses(folded) {
			if !strings.Contains(folded, address) || strings.Count(address, "@") != 1 {
				t.Errorf("%q is no address in %q", address, folded)
			}
		}
		if mention.HasIP(folded) && !strings.ContainsAny(folded, ".:") {
			t.Errorf("%q holds no IP address", folded)
		}
		if name = fold.Text(name); strings.TrimSpace(name) == name && name != "" && !mention.HasName(folded+" "+name, name) {
			t.Errorf("%q is not found after %q", name, folded)
		}
	})
}
