package draft_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

func TestAnImportedKeyThatMayBeDataIsSealed(t *testing.T) {
	for _, test := range []struct {
		name, safe, record string
		want               []string
	}{
		{"a name", "tags.env", `{"Carol Smith":null}`, []string{`everyone "Carol Smith"`}},
		{"a telephone number", "tags.env", `{"tags":{"env":"p","+15550100":"x"}}`, []string{`everyone "+15550100"`, `everyone "x"`}},
		{"not ASCII", "tags.env", `{"tags":{"Zoë":null}}`, []string{`everyone "Zoë"`}},
		{"under a wildcard", "tags.*", `{"tags":{"Carol Smith":1}}`, []string{`everyone "Carol Smith"`}},
		{"field names", "tags.env", `{"userName":null,"_id":null,"@type":null,"$ref":null}`, nil},
		{"a listed key", "Event Type", `{"Event Type":"login"}`, nil},
		{"in a value that is safe as a whole", "tags.**", `{"tags":{"cost centre":1}}`, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			d, err := draft.NewFormat("f", []string{test.safe}).Draft(&model.Event{Action: "a", Data: []byte(test.record)}, nil)
			if err != nil {
				t.Fatal(err)
			}
			wantValues(t, sealed(d), test.want)
		})
	}
}

func TestTheSearchForNamesIsBounded(t *testing.T) {
	event := func(people int, data string) []byte {
		targets := make([]string, people)
		for i := range targets {
			targets[i] = fmt.Sprintf(`{"id":"u%d","name":"a%[1]d"}`, i)
		}
		return fmt.Appendf(nil, `{"action":"a","targets":[%s],"data":%s}`, strings.Join(targets, ","), data)
	}
	word := `"` + strings.Repeat("b", 300_000) + `"`
	for name, data := range map[string]string{
		"one string":      `"` + strings.Repeat("b", 900_000) + `"`,
		"several strings": "[" + word + "," + word + "," + word + "]",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := draft.Parse(event(2, data)); err != nil {
				t.Errorf("with 2 people: %v", err)
			}
			if _, err := draft.Parse(event(400, data)); err == nil || !strings.Contains(err.Error(), "limit of 256 MiB") {
				t.Errorf("with 400 people: got the error %v, want one that names the limit", err)
			}
		})
	}
}
