package importer

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

const leastRules = "name: shop\ntime: at\naction: verb\n"

var badRules = map[string]string{
	"":                                                     "the rules are empty",
	"name: ]":                                              "line 1: did not find expected node content",
	"time: at\naction: verb":                               "line 1: name: the rules need one",
	"name: shop\ntime: at":                                 "line 1: action: the rules must say",
	"name: shop\naction: verb":                             "line 1: time: the rules must say",
	"name: okta\ntime: at\naction: verb":                   `name: "okta" is a built-in format`,
	leastRules + "---\nname: b":                            "a second YAML document",
	leastRules + "save: [a]":                               `line 4: unknown key "save": the keys here are account, action,`,
	leastRules + "time: when":                              `line 4: the key "time" is given twice`,
	leastRules + "id: {ref}":                               "line 4: text with braces or commas needs quotes",
	leastRules + "id:":                                     "line 4: a value is missing",
	leastRules + `id: "{a}{b"`:                             "line 4: the braces do not pair up",
	leastRules + "id: a..b":                                `line 4: "a..b": not a path`,
	leastRules + "id: a|upper":                             `line 4: "|upper": the filters are`,
	leastRules + "id: $ref":                                "line 4: $ref is not defined",
	leastRules + "utc: maybe":                              "line 4: expected true or false",
	leastRules + "actor: user":                             "line 4: expected keys with values",
	leastRules + "actor: {name: a}":                        "line 4: a person needs an id",
	leastRules + "actor: {type: staff, email: a}":          `line 4: a party of type "staff" stays in the clear`,
	leastRules + "actor: {id: a, find: (x)}":               "line 4: find needs each",
	leastRules + "actor: {id: a, when: {a: {matches: (}}}": "line 4: error parsing regexp",
	leastRules + "safe: [.]":                               "line 4: this path starts at the record's root",
	leastRules + "safe: &a [*a]":                           "too large or too deep",
	leastRules + "define: [&a [x,x,x,x,x,x,x,x], &b [*a,*a,*a,*a,*a,*a,*a,*a], &c [*b,*b,*b,*b,*b,*b,*b,*b], &d [*c,*c,*c,*c,*c,*c,*c,*c], " +
		"&e [*d,*d,*d,*d,*d,*d,*d,*d], &f [*e,*e,*e,*e,*e,*e,*e,*e]]\nplaceholders: [*f,*f,*f]": "too large or too deep",
}

func TestBadRulesAreRefusedByLine(t *testing.T) {
	for text, want := range badRules {
		if _, err := ParseRules([]byte(text)); !errors.Is(err, lethe.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
	if _, err := ParseRules(make([]byte, MaxRulesBytes+1)); err == nil || !strings.Contains(err.Error(), "limit of 256 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestRulesReadACSVByTheirOwnSpelling(t *testing.T) {
	options := Options{Rules: rules(t, "name: door\ntime: Zeit\naction: {text: door.opened}\nactor: {id: Karte Nr}\nsafe: Tür")}
	got := collectWith(t, options, lines("Bericht", "ZEIT;karte_nr;TÜR", "01.05.2024 10:00 +02:00;k-1;Nord"))
	if len(got.events) != 1 || summary(got.events[0]) != "door | door.opened |  | user/k-1" || gjson.Get(got.events[0], "data.Tür").Str != "Nord" {
		t.Errorf("got %q", *got)
	}
}

func TestARecordsKeysCannotWidenWhatIsSafe(t *testing.T) {
	options := Options{Rules: rules(t, leastRules+`safe: "*[k=a].v"`)}
	options.Stdin = strings.NewReader(`{"at":1714557600,"verb":"v","**":[{"k":"a","v":1}],"Ana Lund":[{"k":"a","v":1}],"note":"Ana"}`)
	got, err := DryRun(t.Context(), []string{"-"}, options)
	if err != nil || strings.Join(got.Fields["shop"].Sealed, " ") != "data" {
		t.Errorf("got %+v and %v", got, err)
	}
}

// The examples in the docs are complete rules.
func TestTheDocumentedRulesLoad(t *testing.T) {
	text, err := os.ReadFile("../docs/import-rules.md")
	testkit.Check(t, err)
	examples := strings.Split(string(text), "```yaml\nname:")[1:]
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		rules(t, "name:"+example)
	}
	if len(examples) == 0 {
		t.Error("the docs have no example")
	}
}

// Rules are refused, or else can be applied to any record.
func FuzzRules(f *testing.F) {
	for text := range badRules {
		f.Add(text, `{"at":1714557600,"verb":"v"}`)
	}
	for _, fixture := range fixtures {
		name, _, _ := strings.Cut(fixture.file, ".")
		text, err := ruleFiles.ReadFile("formats/" + strings.Replace(name, "plain", "csv", 1) + ".yaml")
		if fixture.rules != "" {
			text, err = os.ReadFile("testdata/" + fixture.rules)
		}
		testkit.Check(f, err)
		records, err := os.ReadFile(fixture.path())
		testkit.Check(f, err)
		f.Add(string(text), string(records))
	}
	f.Fuzz(func(t *testing.T, text, records string) {
		format, err := parseFormat([]byte(text))
		if err != nil {
			if !errors.Is(err, lethe.ErrInvalid) {
				t.Errorf("%v is not an invalid argument", err)
			}
			return
		}
		got := collect(t, Options{Rules: &Rules{format}, Stdin: strings.NewReader(records)}, "-")
		if len(got.events)+len(got.rejected)+len(got.skipped) == 0 {
			t.Error("the input was passed over in silence")
		}
	})
}
