package scim

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/elimity-com/scim/schema"
)

const (
	userURN       = "urn:ietf:params:scim:schemas:core:2.0:User"
	groupURN      = "urn:ietf:params:scim:schemas:core:2.0:Group"
	enterpriseURN = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
)

// attribute is a resource, an extension or a part of one, as the RFC's schemas have it.
type attribute struct {
	name                                 string
	boolean, list, readOnly, exact, time bool
	parts                                []*attribute
}

// userSchema lacks the password, which is never stored, and the groups, which are read from Groups.
func userSchema() schema.Schema {
	s := schema.CoreUserSchema()
	s.Attributes = slices.DeleteFunc(s.Attributes, func(a schema.CoreAttribute) bool { return a.Name() == "password" || a.Name() == "groups" })
	return s
}

var (
	enterprise = &attribute{name: enterpriseURN, parts: attributesOf(schema.ExtensionEnterpriseUser().Attributes)}
	userKind   = &attribute{name: userURN, parts: append(attributesOf(append(schema.CommonAttributes(), userSchema().Attributes...)), enterprise)}
	groupKind  = &attribute{name: groupURN, parts: attributesOf(append(schema.CommonAttributes(), schema.CoreGroupSchema().Attributes...))}
)

func attributesOf(described []schema.CoreAttribute) (all []*attribute) {
	for _, a := range described {
		if a.Name() == "schemas" {
			continue // it follows from the attributes
		}
		all = append(all, &attribute{
			name: a.Name(), boolean: a.AttributeType() == "boolean", time: a.AttributeType() == "dateTime", list: a.MultiValued(),
			readOnly: strings.Trim(a.Mutability(), `"`) == "readOnly", exact: a.CaseExact() && a.Name() != "value", parts: attributesOf(a.SubAttributes()),
		})
	}
	return all
}

// part finds a name in any letter case, or returns nil.
func (a *attribute) part(name string) *attribute {
	if at := slices.IndexFunc(a.parts, func(part *attribute) bool { return strings.EqualFold(part.name, name) }); at >= 0 {
		return a.parts[at]
	}
	return nil
}

func trimPrefixFold(text, prefix string) string {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text
	}
	return text[len(prefix):]
}

// resolve returns the attributes that lead to a name, which may have a URN and dots, or nil.
func (a *attribute) resolve(name string) []*attribute {
	name = trimPrefixFold(name, a.name+":")
	if part := a.part(name); part != nil {
		return []*attribute{part}
	}
	first, rest, _ := strings.Cut(name, ".")
	part := a.part(first)
	if part == nil && a == userKind {
		// Entra also writes "manager" with no URN.
		part, rest = enterprise, name
	}
	if part != nil {
		if below := part.resolve(rest); below != nil {
			return append([]*attribute{part}, below...)
		}
	}
	return nil
}

func sortedKeys(o object) []string { return slices.Sorted(maps.Keys(o)) }

// field returns the value of a key in any letter case.
func field(o object, name string) any {
	for _, key := range sortedKeys(o) {
		if strings.EqualFold(key, name) {
			return o[key]
		}
	}
	return nil
}

func child(value any, name string) any {
	o, _ := value.(object)
	return o[name]
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

// items takes one value for a list of one.
func items(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// scalar returns a value as a boolean or a string, or nil if it is empty.
func (a *attribute) scalar(value any) (any, error) {
	switch v := value.(type) {
	case nil:
		return nil, nil
	case bool:
		if a.boolean {
			return v, nil
		}
	case json.Number:
		return a.scalar(v.String())
	case string:
		switch {
		case !a.boolean && v == "":
			return nil, nil
		case !a.boolean:
			return v, nil
		case strings.EqualFold(v, "true") || strings.EqualFold(v, "false"):
			return strings.EqualFold(v, "true"), nil
		}
	}
	if a.boolean {
		return nil, refuse("invalidValue", a.name+" must be true or false")
	}
	return nil, refuse("invalidValue", a.name+" must be a string")
}

// asObject takes a bare string, as Entra sends a manager, for the part named value.
func (a *attribute) asObject(value any) (object, error) {
	if o, ok := value.(object); ok {
		return o, nil
	} else if s, ok := value.(string); ok && a.part("value") != nil {
		return object{"value": s}, nil
	}
	return nil, refuse("invalidValue", a.name+" must be an object")
}
