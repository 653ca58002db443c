package typed

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/model"
)

type guest struct {
	ID    int64  `json:"the.id"`
	Email string `json:"email" pii:"email" owner:"ID"`
}

type party struct {
	Host   string
	Guests []guest `json:",omitempty"`
	Wish   string  `json:",omitempty" pii:"true"`
}

type mixed struct {
	Text    string   `pii:"true"`
	Number  int      `pii:"true"`
	Quoted  string   `json:",string" pii:"true"`
	Kept    int      `pii:"true"`
	Clear   string   `pii:"false"`
	Numbers []scored `json:"list"`
}

type scored struct {
	Score float64 `pii:"true"`
}

func mustCompile(t *testing.T, d Declaration) *Schema {
	t.Helper()
	schema, problem := compile(d)
	if problem != "" {
		t.Fatal(problem)
	}
	return schema
}

// sealedIn lists the spans that a value seals, each after its owner's id.
func sealedIn[T any](t *testing.T, value T) (spans []string) {
	t.Helper()
	encoded, err := mustCompile(t, byStream[T]()).Payload(&value).Encode("tenant/user/u1")
	if err != nil {
		t.Fatal(err)
	}
	for _, span := range encoded.Values {
		spans = append(spans, encoded.Owners[span.Owner].ID+" "+encoded.Data[span.Start:span.End])
	}
	return spans
}

func TestEncodeFindsEveryTaggedSpan(t *testing.T) {
	type embedding struct {
		*named
		Other string
	}
	type nested struct {
		Grid  [][1]**named
		ByKey map[string]map[string]named
	}
	type renaming struct {
		Name   string
		Secret string `json:"näme <&>" pii:"true"`
	}
	type safeOutside struct {
		Inner named `pii:"false"`
	}
	for name, c := range map[string][2][]string{
		"embedded":             {sealedIn(t, embedding{&named{"a"}, "b"}), {`u1 "a"`}},
		"embedded and nil":     {sealedIn(t, embedding{}), nil},
		"recursive":            {sealedIn(t, tree{"a", []*tree{nil, {"b", []*tree{{Name: "c"}}}}}), {`u1 "a"`, `u1 "b"`, `u1 "c"`}},
		"lists and maps":       {sealedIn(t, nested{[][1]**named{{new(&named{"a"})}, {}}, map[string]map[string]named{"Name": {"": {"b"}}}}), {`u1 "a"`, `u1 "b"`}},
		"a key with escapes":   {sealedIn(t, renaming{`"Secret":"x"`, `a"}`}), {`u1 "a\"}"`}},
		"a tag inside a safe":  {sealedIn(t, safeOutside{named{"a"}}), {`u1 "a"`}},
		"any type":             {sealedIn(t, mixed{"a", -1, "q", 0, "c", []scored{{0.5}}}), {`u1 "a"`, "u1 -1", `u1 "\"q\""`, "u1 0", "u1 0.5"}},
		"an owner of its own":  {sealedIn(t, party{Guests: []guest{{9007199254740993, "g@example.org"}}}), {`9007199254740993 "g@example.org"`}},
		"a person is left out": {sealedIn(t, party{Guests: []guest{{}}}), nil},
	} {
		if !slices.Equal(c[0], c[1]) {
			t.Errorf("%s: got %q, want %q", name, c[0], c[1])
		}
	}
}

func TestTheTypesOwnerComesFirstAndEachOwnerOnce(t *testing.T) {
	value := party{"h", []guest{{7, "a@example.org"}, {8, "b@example.org"}, {7, "c@example.org"}}, "cake"}
	encoded, err := mustCompile(t, byField[party]("Host")).Payload(&value).Encode("")
	want := []model.PayloadOwner{{ID: "h"}, {ID: "7", Addresses: []string{"a@example.org", "c@example.org"}}, {ID: "8", Addresses: []string{"b@example.org"}}}
	if err != nil || !reflect.DeepEqual(encoded.Owners, want) {
		t.Errorf("got %+v, want the owners %+v: %v", encoded, want, err)
	}
}

func TestEncodeRefusesWithoutQuotingAValue(t *testing.T) {
	const secret = "secret@example.org"
	cycle := &tree{Name: secret}
	cycle.Children = []*tree{cycle}
	hosted := mustCompile(t, byField[party]("Host"))
	for name, payload := range map[string]model.Payload{
		"an empty owner":     hosted.Payload(&party{Wish: secret}),
		"a placeholder":      hosted.Payload(&party{Host: "unknown", Wish: secret}),
		"an erased owner":    hosted.Payload(&party{Host: model.Redacted, Wish: secret}),
		"a guest with no id": hosted.Payload(&party{Host: "h", Guests: []guest{{0, secret}}}),
		"a cycle":            mustCompile(t, byStream[tree]()).Payload(cycle),
		"infinity":           mustCompile(t, byStream[mixed]()).Payload(&mixed{Text: secret, Numbers: []scored{{math.Inf(1)}}}),
	} {
		if _, err := payload.Encode("user/u1"); !errors.Is(err, model.ErrInvalid) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}

func TestReadableLeavesRedactedOnlyWhereAStringCanHoldIt(t *testing.T) {
	const layout = `{"Text":"[redacted]","Number":%[1]s,"Quoted":%[1]s,"Kept":3,"Clear":"c","list":[{"Score":1},{"Score":%[1]s}]}`
	event := model.StoredEvent{DataVersion: 1, Erased: true, Sealed: []model.SealedValue{{Path: "Kept"}, {Path: "list.0.Score"}},
		Event: model.Event{Action: "thing.done", Targets: []model.Party{{Subject: "S"}}, Data: fmt.Appendf(nil, layout, `"[redacted]"`)}}
	for _, path := range []string{"Text", "Number", "Quoted", "list.1.Score"} {
		event.Sealed = append(event.Sealed, model.SealedValue{Path: path, Redacted: true})
	}
	data, subject, err := mustCompile(t, byStream[mixed]()).Readable(&event)
	if want := fmt.Sprintf(layout, "null"); err != nil || string(data) != want || subject != "S" {
		t.Errorf("got %s of subject %q, want %s: %v", data, subject, want, err)
	}
}

func TestReadableRefusesAnotherActionOrVersion(t *testing.T) {
	schema := mustCompile(t, byStream[named]())
	for _, event := range []model.StoredEvent{
		{Action: "other.done", DataVersion: 1},
		{Action: schema.Action},
		{Action: schema.Action, DataVersion: 2},
	} {
		if _, _, err := schema.Readable(&event); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%s at version %d: got the error %v", event.Action, event.DataVersion, err)
		}
	}
}
