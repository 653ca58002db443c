package users

import (
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

func TestEveryWayToChangeMembers(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		okta, entra := r.provider("okta"), r.provider("entra")
		pairs := []string{"<x>", entra.want(201, "POST Users", `{"userName":"x"}`).id()}
		names := map[string]string{}
		for _, name := range []string{"a", "b", "c"} {
			id := okta.want(201, "POST Users", `{"userName":"`+name+`"}`).id()
			pairs, names[id] = append(pairs, "<"+name+">", id), name
		}
		fill := strings.NewReplacer(pairs...).Replace
		start := fill(`{"displayName":"Sales","externalId":"g1","members":[{"value":"<a>"},{"value":"<b>"}]}`)
		id := okta.want(201, "POST Groups", start).id()
		path := "Groups/" + id
		for operations, want := range map[string]string{
			`{"op":"add","path":"members","value":[{"value":"<c>","display":"c"},{"value":"<a>"}]}`:  "abc",
			`{"op":"Add","path":"Members","value":{"$ref":null,"Value":"<c>"}}`:                      "abc",
			`{"op":"add","value":{"members":[{"value":"<c>"}]}}`:                                     "abc",
			`{"op":"add","path":"members","value":[{"value":"<x>"},{"value":"unknown"}]}`:            "ab",
			`{"op":"remove","path":"members[value eq \"<a>\"]"}`:                                     "b",
			`{"op":"remove","path":"members[value eq \"<a>\" or value eq \"<b>\"]"}`:                 "",
			`{"op":"Remove","path":"members","value":[{"$ref":null,"value":"<b>"},{"value":"<c>"}]}`: "a",
			`{"op":"remove","path":"members","value":[]}`:                                            "ab",
			`{"op":"remove","path":"members"}`:                                                       "",
			`{"op":"replace","path":"members","value":[{"value":"<b>"},{"value":"<c>"}]}`:            "bc",
			`{"op":"replace","path":"members","value":[]}`:                                           "",
			`{"op":"replace","value":{"id":"` + id + `","members":[{"value":"<c>"}]}}`:               "c",
			`{"op":"replace","value":{"id":"` + id + `","displayName":"Renamed"}}`:                   "ab",
			`{"op":"remove","path":"members"},{"op":"add","path":"members","value":["<c>"]}`:         "c",
		} {
			testkit.Equal(t, "members in the answer", okta.ok("PATCH "+path, patch(fill(operations))).Get("members").Exists(), false)
			var got []string
			for _, member := range okta.ok("GET " + path).Get("members.#.value").Array() {
				got = append(got, names[member.Str])
			}
			slices.Sort(got)
			testkit.Equal(t, operations, strings.Join(got, ""), want)
			okta.ok("PUT "+path, start)
		}
		r.appends(func() { okta.ok("PUT "+path, strings.Replace(start, fill("<b>"), fill("<c>"), 1)) }, "member_removed", "member_added")
		r.appends(func() {
			okta.refuses(400, "invalidPath", "PATCH "+path, patch(`{"op":"remove","path":"members[display eq \"a\"]"}`))
			okta.refuses(400, "invalidValue", "PATCH "+path, patch(`{"op":"remove","path":"members","value":[{"display":"a"}]}`))
			okta.refuses(400, "invalidValue", "POST Groups", `{}`)
			okta.refuses(409, "uniqueness", "POST Groups", `{"displayName":"SALES"}`)
			for _, method := range []string{"GET ", "PUT ", "DELETE "} {
				entra.refuses(404, "", method+path, start)
			}
		})

		entra.want(201, "POST Groups", `{"displayName":"Sales"}`)
		for filter, want := range map[string]int64{
			`displayName eq "sales"`: 1, `externalId eq "g1"`: 1, `displayName eq "other"`: 0, `members pr`: 1, `members eq "<b>"`: 0,
			`id eq "` + id + `" and members[value eq "<a>"]`: 1, `members.value eq "<a>" and members.value eq "<c>"`: 1, `not (members eq "<a>")`: 0,
		} {
			list := okta.ok(filtered("Groups", fill(filter)) + "&excludedAttributes=members")
			testkit.Equal(t, filter, []any{list.Get("totalResults").Int(), list.Get("Resources.0.members").Exists()}, []any{want, false})
		}
		testkit.Equal(t, "listed", okta.ok("GET Groups").Get("[totalResults,Resources.0.members.#]").Raw, "[1,2]")
		okta.want(204, fill("DELETE Users/<a>"))
		testkit.Equal(t, "members that were asked for", okta.ok("PATCH "+path+"?attributes=members", patch(fill(`{"op":"add","path":"members","value":["<a>"]}`))).Get("members.#").Int(), 1)
		okta.want(204, "DELETE "+path)
		okta.want(404, "GET "+path)
	})
}
