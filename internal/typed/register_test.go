package typed

import (
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/model"
)

type named struct {
	Name string `pii:"true"`
}

// selfWritten has tags that its own JSON would not follow.
type selfWritten named

func (selfWritten) MarshalJSON() ([]byte, error) { return []byte(`{}`), nil }

type streamed named

func (s streamed) MarshalJSONTo(out *jsontext.Encoder) error {
	return out.WriteToken(jsontext.String(s.Name))
}

type appended named

func (a appended) AppendText(text []byte) ([]byte, error) { return append(text, a.Name...), nil }

type tree struct {
	Name     string `pii:"true"`
	Children []*tree
}

func ownerless[T any]() Declaration {
	return Declaration{Action: "thing.done", Version: 1, Type: reflect.TypeFor[T]()}
}

func byStream[T any]() Declaration {
	d := ownerless[T]()
	d.OwnedByStream = true
	return d
}

func byField[T any](field string) Declaration {
	d := ownerless[T]()
	d.OwnerField = field
	return d
}

// withTag declares a struct of an ID and a field V, whose tag a linter may not like.
func withTag[T any](tag reflect.StructTag) Declaration {
	d := byStream[struct{}]()
	d.Type = reflect.StructOf([]reflect.StructField{
		{Name: "ID", Type: reflect.TypeFor[string]()},
		{Name: "V", Type: reflect.TypeFor[T](), Tag: tag},
	})
	return d
}

func TestRegistrationRefusesWhatCouldLeak(t *testing.T) {
	const noOwner, undeclared = "has no owner", "its safety must be declared"
	for name, c := range map[string]struct {
		Declaration
		words string
	}{
		"no owner":                     {ownerless[named](), "named.Name is tagged, and " + noOwner},
		"no owner, deep down":          {ownerless[struct{ V map[string][]*named }](), noOwner},
		"no owner, embedded":           {ownerless[struct{ *named }](), noOwner},
		"any":                          {withTag[any](""), undeclared},
		"any in a list":                {withTag[[]struct{ V any }](""), undeclared},
		"raw JSON":                     {withTag[*json.RawMessage](""), undeclared},
		"a map of any":                 {withTag[map[string]any](""), undeclared},
		"a map of strings":             {withTag[map[string]string](""), undeclared},
		"a misspelt tag":               {withTag[string](`pii:"yes"`), "not understood"},
		"an empty tag":                 {withTag[string](`pii:""`), "not understood"},
		"a malformed tag":              {withTag[string](`json:"v",pii:"true"`), "not understood"},
		"a tag that is never written":  {withTag[string](`json:"-" pii:"true"`), "not written as JSON"},
		"tags behind a marshaler":      {withTag[selfWritten](""), "writes its own JSON"},
		"tags behind MarshalJSONTo":    {withTag[streamed](""), "writes its own JSON"},
		"tags behind AppendText":       {withTag[appended](""), "writes its own JSON"},
		"tags behind the option embed": {withTag[named](`json:",embed"`), "option embed"},
		"a map with the option embed":  {withTag[map[string]string](`json:",embed" pii:"true"`), "option embed"},
		"embed, mistyped":              {withTag[named](`json:",embed;omitempty"`), "option embed"},
		"a tag in capitals":            {withTag[string](`PII:"true"`), "not understood"},
		"a tag with a space":           {withTag[string](`pii :"true"`), "not understood"},
		"an unusual JSON name":         {withTag[string](`json:"pay€" pii:"true"`), "unusual character"},
		"a quoted JSON name":           {withTag[string](`json:"'a,b'" pii:"true"`), "with a quote"},
		"the same, declared safe":      {withTag[selfWritten](`pii:"false"`), "writes its own JSON"},
		"an address that is a number":  {withTag[int](`pii:"email"`), "not a string"},
		"an owner and no tag":          {withTag[string](`owner:"ID"`), "is not tagged"},
		"an owner that is absent":      {withTag[string](`pii:"true" owner:"Absent"`), "not a stored field"},
		"an owner inside a seal":       {withTag[[]guest](`pii:"true"`), "sealed as a whole"},
		"two fields of one name":       {withTag[string](`json:"ID" pii:"true"`), "two fields"},
		"a channel":                    {withTag[chan int](""), "cannot be written"},
		"an absent owner field":        {byField[named]("Absent"), "not a stored field"},
		"an owner that is no id":       {byField[struct{ ID float64 }]("ID"), "not a plain string"},
		"no struct":                    {ownerless[[]int](), "must be a struct"},
		"a marshaler":                  {byStream[selfWritten](), "must be a struct"},
		"two owners":                   {Declaration{"a", 1, reflect.TypeFor[named](), "Name", true}, "both"},
		"version 0":                    {Declaration{Action: "a", Type: reflect.TypeFor[struct{}]()}, "a version"},
		"an action of Lethe's":         {Declaration{Action: model.ActionErased, Version: 1, Type: reflect.TypeFor[struct{}]()}, "an action"},
		"a pattern as the action":      {Declaration{Action: "a.*", Version: 1, Type: reflect.TypeFor[struct{}]()}, "an action"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Register(c.Declaration); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), c.words) {
				t.Errorf("got the error %v, want one that says %q", err, c.words)
			}
			if IsRegistered(c.Action) {
				t.Error("the action is registered all the same")
			}
		})
	}
}

func TestRegistrationAcceptsWhatIsDeclared(t *testing.T) {
	for name, d := range map[string]Declaration{
		"any, sealed":         withTag[any](`pii:"true"`),
		"a map, safe":         withTag[map[string]any](`pii:"false"`),
		"raw JSON, safe":      withTag[json.RawMessage](`pii:"false"`),
		"a map of structs":    withTag[map[int]named](""),
		"a time":              withTag[time.Time](""),
		"a marshaler, sealed": withTag[selfWritten](`pii:"true"`),
		"any, never written":  withTag[any](`json:"-"`),
		"a recursive type":    byStream[tree](),
		"owners of their own": ownerless[struct{ Guests []guest }](),
	} {
		if _, problem := compile(d); problem != "" {
			t.Errorf("%s: %s", name, problem)
		}
	}
}

func TestATypeIsCompiledOnceAndAVersionHasOneType(t *testing.T) {
	d := byStream[named]()
	d.Action = "registered.twice"
	first, err := Register(d)
	if again, _ := Register(d); err != nil || again != first || !IsRegistered(d.Action) {
		t.Fatalf("registering again gives %p and not %p: %v", again, first, err)
	}
	d.Type = reflect.TypeFor[tree]()
	if _, err := Register(d); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("another type for the same version: got the error %v", err)
	}
	d.Version = 2
	second, err := Register(d)
	if all := All(); err != nil || !slices.Equal(all, []*Schema{first, second}) {
		t.Errorf("the schemas are %v: %v", all, err)
	}
}

func TestAMemberThatIsNoFieldIsRefused(t *testing.T) {
	schema, _ := compile(byStream[named]())
	if _, err := schema.Payload(&named{"Ana"}).Encode("user/1"); err != nil {
		t.Fatal(err)
	}
	_, err := schema.Payload(&struct{ Renamed string }{"Ana"}).Encode("user/1")
	if err == nil || !strings.Contains(err.Error(), "none of its fields") {
		t.Errorf("got the error %v", err)
	}
}

func TestTextThatIsNotUTF8IsRefused(t *testing.T) {
	schema, _ := compile(byField[named]("Name"))
	if _, err := schema.Payload(&named{"jos\xe9"}).Encode(""); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("got the error %v", err)
	}
}
