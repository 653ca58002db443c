package cli

import (
	"strings"
	"testing"

	"github.com/lethe/lethe"
)

func TestVerifySaysWhatIsGone(t *testing.T) {
	var text strings.Builder
	a := &app{out: newOutput(&text)}
	a.describeHistory(lethe.Report{
		Events: 2000, Expired: 1200, Losses: []lethe.Loss{{Epoch: 1, First: 1501, Last: 1600}}, LostKeys: []string{"A", "B"},
		Cosigned: []lethe.Cosigned{{Witness: "w", Events: 1997}},
	})
	if err := a.out.Flush(); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"Events up to 1,200 have expired", "gave up events 1,501 to 1,600 of epoch 1", "keys of 2 subjects were lost",
		"Witness w cosigned the first 1,997 events", "does not cover the 3 events after",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, text.String())
		}
	}
}
