package users

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

// The exchanges were recorded against a stub with fixed ids. So each is replayed where its
// resource has first been made, and the stub's id is replaced with the real one.
func TestTheExchangesOfOktaAndAzure(t *testing.T) {
	module := testkit.Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/elimity-com/scim").Output())(t)
	files := testkit.Must(filepath.Glob(filepath.Join(strings.TrimSpace(string(module)), "internal", "idp_test", "testdata", "*", "*.json")))(t)
	testkit.Equal(t, "exchanges", len(files), 18)
	each(t, func(t *testing.T, r *replica) {
		for _, file := range files {
			name := filepath.Base(filepath.Dir(file)) + "-" + strings.TrimSuffix(filepath.Base(file), ".json")
			replay(t, r.provider(name), name, string(testkit.Must(os.ReadFile(file))(t)))
		}
	})
}

func replay(t *testing.T, provider client, name, exchange string) {
	endpoint, _, _ := strings.Cut(gjson.Get(exchange, "path").Str[1:], "?")
	kind, method := strings.Split(endpoint, "/")[0], gjson.Get(exchange, "method").Str
	resource := gjson.Get(exchange, "response.Resources.0")
	if kind != endpoint {
		resource = gjson.Get(exchange, "response")
	}
	var made []string
	if recordedID := resource.Get("id").Str; kind != endpoint || resource.Exists() {
		// What the request changes must be otherwise before it. No request changes name.formatted.
		before := strings.NewReplacer(" updated", " updated", "updated", "former", "5b50642d", "former", "Excited", "Former", `"active": false`, `"active": true`, "SCIMv20", "Former").Replace(resource.Raw)
		if !resource.Exists() {
			before, recordedID = `{"displayName":"Former"}`, path.Base(endpoint)
		}
		made = append(made, kind+"/"+provider.want(201, "POST "+kind, before).id())
		exchange = strings.ReplaceAll(exchange, recordedID, path.Base(made[0]))
	}
	// The stub answers this rename with another name than the one sent.
	exchange = strings.ReplaceAll(exchange, "Test SCIMv20", "Test SCIMv2")
	for _, member := range []string{"23a35c27-23d3-4c03-b4c5-6443c09e7173", "89bb1940-b905-4575-9e7f-6f887cfb368e"} {
		if kind == "Groups" && strings.Contains(exchange, member) {
			made = append(made, "Users/"+provider.want(201, "POST Users", `{"userName":"`+member+`"}`).id())
			exchange = strings.ReplaceAll(exchange, member, path.Base(made[len(made)-1]))
		}
	}

	recorded := gjson.Parse(exchange)
	got := provider.want(int(recorded.Get("statusCode").Int()), method+" "+recorded.Get("path").Str[1:], recorded.Get("request").Raw)
	if method == "POST" {
		made = append(made, kind+"/"+got.id())
		recorded = gjson.Parse(strings.ReplaceAll(exchange, recorded.Get("response.id").Str, got.id()))
	}
	sameValues(t, name, got.Result, recorded.Get("response"))
	if len(made) == 3 {
		testkit.Equal(t, name+": members", provider.ok("GET "+made[0]).Get("members.#").Int(), 2)
	}
	for _, resource := range made {
		provider.want(204, "DELETE "+resource)
	}
}

// sameValues compares all but what is the stub's own: its times, URLs and page size, the
// schemas that it lists unused, and a member who is no user.
func sameValues(t *testing.T, at string, got, want gjson.Result) {
	if !want.IsObject() && !want.IsArray() {
		if want.Type != gjson.Null {
			testkit.Equal(t, at, got.Raw, want.Raw)
		}
		return
	}
	want.ForEach(func(key, value gjson.Result) bool {
		switch name := key.String(); name {
		case "created", "lastModified", "location", "itemsPerPage", "members":
		case "schemas":
			testkit.Equal(t, at+".schemas", got.Get("schemas.0").Str, value.Get("0").Str)
		default:
			sameValues(t, at+"."+name, got.Get(name), value)
		}
		return true
	})
}
