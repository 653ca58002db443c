package draft_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

func parse(t *testing.T, event string) *draft.Draft {
	t.Helper()
	d, err := draft.Parse([]byte(event))
	if err != nil {
		t.Fatalf("%s: %v", event, err)
	}
	return d
}

// sealed lists each value to seal, after its owners' own aliases.
func sealed(d *draft.Draft) (values []string) {
	special := map[int]string{draft.Log: "log", draft.Everyone: "everyone", draft.Nobody: "nobody"}
	for _, value := range d.Values {
		var owners []string
		for _, owner := range value.Owners {
			if owner < 0 {
				owners = append(owners, special[owner])
			} else {
				owners = append(owners, d.People[owner].Aliases[0].Value)
			}
		}
		values = append(values, strings.Join(owners, "+")+" "+d.Text[value.Start:value.End])
	}
	return values
}

func wantValues(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("sealed:\n\t%s\nwant:\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func TestSealedParties(t *testing.T) {
	for _, test := range []struct {
		name, members string
		want          []string
	}{
		{"a person's fields", `"actor":{"type":"user","id":17,"login":"am","name":"Ana","email":"ana@example.org","personal":{"age":30}}`,
			[]string{`17 17`, `17 "am"`, `17 "Ana"`, `17 "ana@example.org"`, `17 {"age":30}`}},
		{"null is not a value", `"actor":{"id":"u1","name":null,"personal":null},"context":null`, []string{`u1 "u1"`}},
		{"not a person", `"actor":{"type":"service","id":"cron","name":"Cron"},"data":"203.0.113.7"`, nil},
		{"a person by address", `"targets":[{"type":"guest","email":"ben@example.org"}]`, []string{`ben@example.org "ben@example.org"`}},
		{"a person by personal", `"targets":[{"type":"patient","id":"p1","personal":[1]}]`, []string{`p1 "p1"`, `p1 [1]`}},
		{"a person whom nobody knows", `"actor":{"id":"unknown"},"context":{"a":1}`, []string{`log "unknown"`, `log {"a":1}`}},
		{"context is the actor's", `"actor":{"id":"u1"},"targets":[{"id":"u2"}],"context":{"ip":"203.0.113.7"}`,
			[]string{`u1 "u1"`, `u2 "u2"`, `u1 {"ip":"203.0.113.7"}`}},
		{"context with no person", `"targets":[{"id":"u2"}],"context":"x"`, []string{`u2 "u2"`, `log "x"`}},
		{"someone else inside context", `"actor":{"id":"u1"},"targets":[{"id":"u2"}],"context":{"as":"u2","by":"u1"}`,
			[]string{`u1 "u1"`, `u2 "u2"`, `u1 {"as":"u2","by":"u1"}`, `u1+u2 "u2"`}},
		{"a thing named after a person", `"actor":{"id":"u1","name":"Ana"},"targets":[{"type":"doc","id":"d1","name":"Ana's notes","owner":"u1"}]`,
			[]string{`u1 "u1"`, `u1 "Ana"`, `u1 "Ana's notes"`, `u1 "u1"`}},
		{"a person named User", `"actor":{"type":"user","id":"u1","name":"User"}`, []string{`u1 "u1"`, `u1 "User"`}},
		{"an address as a name", `"actor":{"id":"u1","name":"ana@example.org"}`, []string{`u1 "u1"`, `u1+ana@example.org "ana@example.org"`}},
		{"id and outcome", `"id":"to ana@example.org","outcome":"denied for u@example.org"`,
			[]string{`ana@example.org "to ana@example.org"`, `u@example.org "denied for u@example.org"`}},
		{"the marker", `"data":{"[sealed:0.0]":"a \u005bsealed:"},"context":["[sealed:"]`,
			[]string{`log "[sealed:0.0]"`, `log "a [sealed:"`, `log ["[sealed:"]`, `log "[sealed:"`}},
	} {
		t.Run(test.name, func(t *testing.T) { wantValues(t, sealed(parse(t, `{"action":"a",`+test.members+`}`)), test.want) })
	}
}

// sealedInData returns what is sealed in the data of an event by Ana about Ben.
func sealedInData(t *testing.T, data string) []string {
	t.Helper()
	const parties = `"actor":{"id":"90417","name":"Ana Müller","email":"ana@example.org"},"targets":[{"login":"ben"}]`
	return sealed(parse(t, `{"action":"a",`+parties+`,"data":`+data+`}`))[4:]
}

func TestSealedMentions(t *testing.T) {
	for value, owners := range map[string]string{
		`"90417"`:                        "90417",
		`"ANA MÜLLER signed"`:            "90417",
		`"ana\u0040example.org"`:         "90417",
		`"/find?q=Ana%40example.org"`:    "90417",
		`"from [2001:db8::1]:443"`:       "90417",
		`"/home/ben"`:                    "ben",
		`"Ana Müller removed ben"`:       "90417+ben",
		`"cc Carl@example.org"`:          "carl@example.org",
		`"ben wrote to carl@example.de"`: "ben+carl@example.de",
		`"benefits"`:                     "",
		`"lib@1.2.3"`:                    "",
		`12.50`:                          "",
	} {
		t.Run(value, func(t *testing.T) {
			var want []string
			if owners != "" {
				want = []string{owners + " " + strings.ReplaceAll(value, `\u0040`, "@")}
			}
			wantValues(t, sealedInData(t, value), want)
			wantValues(t, sealedInData(t, `{"a":[1,{"b":`+value+`}]}`), want)
			if value[0] == '"' {
				wantValues(t, sealedInData(t, `{"a":1,`+value+`:true}`), want)
			}
		})
	}
}

func TestErasingAnaHidesOtherSpellings(t *testing.T) {
	for _, value := range []string{
		`90417`,
		`"{\"name\":\"Ana M\\u00fcller\"}"`,
		`"{\"to\":\"ana\\u0040example.org\"}"`,
		`"{\"text\":\"hello\\nana@example.org\"}"`,
		`"name=Ana+M%C3%BCller"`,
		`"Ana\nMüller"`,
		`"next=ana%2540example.org"`,
	} {
		if got := sealedInData(t, value); len(got) != 1 || !strings.HasPrefix(got[0], "90417") {
			t.Errorf("%s is sealed as %q, want it under Ana", value, got)
		}
	}
	if got := sealedInData(t, `"carl_example.org#EXT#@example.onmicrosoft.com"`); len(got) != 1 {
		t.Errorf("a guest's address is sealed as %q", got)
	}
}

func TestAliases(t *testing.T) {
	for party, want := range map[string]string{
		`{"email":"Ana@Example.org","login":"Ana","id":"U1","name":"Ana M"}`: "id/app/U1 login/app/Ana address//ana@example.org",
		`{"id":12345678901234567890}`:                                        "id/app/12345678901234567890",
		`{"id":"0","login":"Unknown","email":"Ana <ana@example.org>"}`:       "address//ana@example.org",
		`{"login":"oidc:Ana@example.org"}`:                                   "login/app/oidc:Ana@example.org address//ana@example.org",
		`{"id":"ana@example.org","email":"ANA@example.org"}`:                 "id/app/ana@example.org address//ana@example.org",
		`{"email":"root@localhost"}`:                                         "address//root@localhost",
	} {
		var got []string
		for _, alias := range parse(t, `{"source":"app","action":"a","actor":`+party+`}`).People[0].Aliases {
			got = append(got, string(alias.Kind)+"/"+alias.Source+"/"+alias.Value)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has the aliases %q, want %q", party, got, want)
		}
	}
}

func TestUntidyAddressLeadsToItsPerson(t *testing.T) {
	for _, member := range []string{`"email":"(ana@example.org)"`, `"email":"ana@example.org."`, `"email":"ana%40example.org"`, `"login":"ana%40example.org"`} {
		aliases := parse(t, `{"action":"a","actor":{"id":"u1",`+member+`}}`).People[0].Aliases
		if !slices.Contains(aliases, model.Alias{Kind: model.AliasAddress, Value: "ana@example.org"}) {
			t.Errorf("%s gives the aliases %v", member, aliases)
		}
	}
}

func TestSealedInImports(t *testing.T) {
	user := []draft.OwnedValue{{Path: []string{"user"}}}
	for _, test := range []struct {
		name, safe string
		owned      []draft.OwnedValue
		record     string
		want       []string
	}{
		{"what is not listed", "verb", nil, `{"verb":"get","size":1,"body":{"a":2}}`, []string{`everyone 1`, `everyone {"a":2}`}},
		{"a path covers scalars only", "a b", nil, `{"a":[1,"x"],"b":[{"c":1}]}`, []string{`everyone [{"c":1}]`}},
		{"wildcards", "a.*.k b.**", nil, `{"a":[{"k":1,"v":2}],"b":{"c":[{"d":3}]}}`, []string{`everyone 2`}},
		{"a dot in a key", `a\.b`, nil, `{"a.b":1,"a":{"b":2}}`, []string{`everyone {"b":2}`}},
		{"a mention in a safe value", "uri", nil, `{"uri":"/home/ben"}`, []string{`ben "/home/ben"`}},
		{"an owned value", "user.type", user, `{"user":{"type":"sso","key":"k","for":"ben"}}`, []string{`ana "k"`, `ana+ben "ben"`}},
		{"owned wins over safe", "**", user, `{"user":{"key":"k"},"n":1}`, []string{`ana {"key":"k"}`}},
		{"an owned list item", "", []draft.OwnedValue{{Path: []string{"l", "1"}, Party: 1}}, `{"l":[0,1]}`, []string{`everyone 0`, `ben 1`}},
		{"owned by a thing", "", []draft.OwnedValue{{Path: []string{"a"}, Party: 2}}, `{"a":1}`, []string{`everyone 1`}},
		{"a scalar in place of an object", "a.b", nil, `{"a":"text"}`, []string{`everyone "text"`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			d, err := draft.NewFormat("test", strings.Fields(test.safe)).Draft(&model.Event{
				Action: "a", Actor: &model.Party{Login: "ana"}, Targets: []model.Party{{Login: "ben"}, {Type: "pod", ID: "p"}}, Data: json.RawMessage(test.record),
			}, test.owned)
			if err != nil {
				t.Fatal(err)
			}
			wantValues(t, sealed(d)[2:], test.want)
		})
	}
}

func TestAddressInAnUnlistedValueIsAPerson(t *testing.T) {
	d, err := draft.NewFormat("test", nil).Draft(&model.Event{Action: "a", Data: json.RawMessage(`{"a":[{"b":"carl@example.org"}]}`)}, nil)
	if err != nil || len(d.People) != 1 || d.People[0].Aliases[0].Value != "carl@example.org" {
		t.Errorf("the draft is %+v, %v", d, err)
	}
}

func TestSealedReason(t *testing.T) {
	for discard, owners := range map[bool]string{false: "log+dpo@example.org", true: "nobody"} {
		d, err := draft.Own([]byte(`{"action":"lethe.erased","targets":[{"type":"user","subject":"S"}],"data":{"n":1,"reason":"ask dpo@example.org"}}`), map[bool]draft.Reason{true: draft.ReasonDiscarded}[discard])
		if err != nil {
			t.Fatal(err)
		}
		wantValues(t, sealed(d), []string{owners + ` "ask dpo@example.org"`})
	}
}

func TestClearDigestHoldsNothingPersonal(t *testing.T) {
	digest := func(name, role string) [32]byte {
		return parse(t, `{"action":"a","actor":{"login":"`+name+`"},"context":{"by":"`+name+`@example.org"},"data":["for `+name+`","`+role+`"]}`).ClearDigest()
	}
	if digest("ana", "admin") != digest("benedict", "admin") {
		t.Error("the digest depends on sealed values")
	}
	if digest("ana", "admin") == digest("ana", "guest") {
		t.Error("the digest leaves out a clear value")
	}
}
