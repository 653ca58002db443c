package typed

import (
	"cmp"
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// node says where the tagged fields are in one JSON value. A nil node has none.
type node struct {
	// members are a struct's, by JSON key, and items is for each item of a list or map.
	members map[string]*member
	items   *node
}

type member struct {
	below *node
	// sealed is set for a tagged field, and address for one that is its owner's.
	sealed, address bool
	// ownerKey is the key, in the same object, of the owner's id. If it is empty the
	// owner is the type's.
	ownerKey string
	// isString is set if the field can read as the string "[redacted]".
	isString bool
}

// compiler walks a type as encoding/json does. It refuses what it cannot be sure
// of, because a tag that it missed would be a leak.
type compiler struct {
	hasOwner bool
	nodes    map[reflect.Type]*node
	problem  string
}

func (c *compiler) refuse(path, format string, args ...any) {
	c.problem = cmp.Or(c.problem, path+" "+fmt.Sprintf(format, args...))
}

func implements[Interface any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Interface]())
}

// WritesItself reports a type whose JSON need not be that of its fields.
func WritesItself(t reflect.Type) bool {
	return implements[jsonv2.MarshalerTo](t) || implements[json.Marshaler](t) || writesText(t)
}

func writesText(t reflect.Type) bool {
	return implements[encoding.TextAppender](t) || implements[encoding.TextMarshaler](t)
}

func readsItself(t reflect.Type) bool {
	return implements[jsonv2.UnmarshalerFrom](t) || implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func withoutPointers(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// hasTag reports a field at any depth of a type whose tag is one that wanted accepts.
func hasTag(t reflect.Type, wanted func(reflect.StructTag) bool, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return hasTag(t.Elem(), wanted, seen)
	case reflect.Map:
		return hasTag(t.Key(), wanted, seen) || hasTag(t.Elem(), wanted, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if wanted(field.Tag) || hasTag(field.Type, wanted, seen) {
				return true
			}
		}
	}
	return false
}

func isPersonal(tag reflect.StructTag) bool {
	value := tag.Get("pii")
	return value != "false" && (value != "" || personalKey.MatchString(string(tag)))
}

// personalKey also finds one that is mistyped.
var personalKey = regexp.MustCompile(`(?i)(^|[\s",])pii\s*[:=]`)

func holdsPersonal(t reflect.Type) bool { return hasTag(t, isPersonal, map[reflect.Type]bool{}) }

func (c *compiler) node(t reflect.Type, path string) *node {
	t = withoutPointers(t)
	if n, seen := c.nodes[t]; seen {
		return n
	}
	const declare = `, so its safety must be declared: tag it pii:"true" or pii:"false"`
	n := &node{}
	switch kind := t.Kind(); {
	case kind == reflect.Interface || t == reflect.TypeFor[json.RawMessage]():
		c.refuse(path, "can hold anything"+declare)
	case WritesItself(t):
		if holdsPersonal(t) {
			c.refuse(path, "writes its own JSON, so the tags inside it cannot be followed: tag it as a whole")
		}
	case kind == reflect.Map && (withoutPointers(t.Elem()).Kind() != reflect.Struct && !holdsPersonal(t.Elem()) || holdsPersonal(t.Key())):
		c.refuse(path, "is an untyped map"+declare)
	case kind == reflect.Map || kind == reflect.Slice || kind == reflect.Array:
		c.nodes[t] = n
		n.items = c.node(t.Elem(), path)
		return n
	case kind == reflect.Struct:
		c.nodes[t], n.members = n, map[string]*member{}
		fields := c.fields(t, path)
		for _, f := range fields {
			n.members[f.key] = c.member(f, fields, path+"."+f.Name)
		}
		return n
	case kind == reflect.Chan || kind == reflect.Func || kind == reflect.Complex64 || kind == reflect.Complex128 || kind == reflect.UnsafePointer:
		c.refuse(path, "cannot be written as JSON")
	}
	return nil
}

type field struct {
	reflect.StructField
	key    string
	quoted bool
}

// validKey is what encoding/json takes as a name; it ignores any other.
var validKey = regexp.MustCompile(`^[\p{L}\p{Nd}!#$%&()*+./:;<=>?@[\]^_{|}~ -]+$`)

// fields returns a struct's JSON members, with those of embedded structs.
func (c *compiler) fields(t reflect.Type, path string, embedding ...reflect.Type) (fields []field) {
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := withoutPointers(f.Type)
		isEmbedded := f.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case f.Tag.Get("json") == "-" || !f.IsExported() && !isEmbedded:
			if isPersonal(f.Tag) {
				c.refuse(path+"."+f.Name, "is tagged, but is not written as JSON")
			}
		case key != "" && !validKey.MatchString(key):
			c.refuse(path+"."+f.Name, "has a JSON name with a quote, a backslash or an unusual character")
		case strings.Contains(","+options, ",embed") && (!isEmbedded || key != ""):
			c.refuse(path+"."+f.Name, "has the JSON option embed: embed its struct in Go instead")
		case isEmbedded && key == "":
			if isPersonal(f.Tag) || slices.Contains(embedding, inner) {
				c.refuse(path+"."+f.Name, "is embedded: give it a JSON name, or tag its fields")
				continue
			}
			fields = append(fields, c.fields(inner, path, append(embedding, t)...)...)
		default:
			fields = append(fields, field{f, cmp.Or(key, f.Name), slices.Contains(strings.Split(options, ","), "string")})
		}
	}
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(other field) bool { return other.key == f.key }) {
			c.refuse(path, "has two fields with the JSON name %q", f.key)
		}
	}
	return fields
}

func (c *compiler) member(f field, siblings []field, path string) *member {
	tag, owner := f.Tag.Get("pii"), f.Tag.Get("owner")
	if !isPersonal(f.Tag) {
		switch {
		case owner != "":
			c.refuse(path, `has an owner, but is not tagged pii:"true"`)
		case tag == "false" && !holdsPersonal(f.Type):
			return &member{}
		}
		return &member{below: c.node(f.Type, path)}
	}
	inner := withoutPointers(f.Type)
	m := &member{sealed: true, address: tag == "email"}
	m.isString = inner.Kind() == reflect.String && !f.quoted && inner != reflect.TypeFor[json.Number]() && !readsItself(inner)
	switch {
	case tag != "true" && tag != "email":
		c.refuse(path, `has a pii tag that is not understood: write pii:"true", pii:"email" or pii:"false"`)
	case m.address && !m.isString:
		c.refuse(path, `is tagged pii:"email", but is not a string`)
	case hasTag(f.Type, func(tag reflect.StructTag) bool { return tag.Get("owner") != "" || tag.Get("pii") == "email" }, map[reflect.Type]bool{}):
		c.refuse(path, "is sealed as a whole, so no field inside it can have an owner or be an alias")
	case owner != "":
		m.ownerKey = c.ownerKey(siblings, owner, path)
	case !c.hasOwner:
		c.refuse(path, `is tagged, and has no owner: register the type with OwnedBy or OwnedByStream, or add owner:"Field"`)
	}
	return m
}

func (c *compiler) ownerKey(fields []field, name, path string) string {
	at := slices.IndexFunc(fields, func(f field) bool { return f.Name == name })
	if at < 0 {
		c.refuse(path, "names the owner %q, which is not a stored field of the same struct", name)
		return ""
	}
	t := withoutPointers(fields[at].Type)
	if kind := t.Kind(); kind != reflect.String && (kind < reflect.Int || kind > reflect.Uint64) && !writesText(t) ||
		kind == reflect.String && fields[at].quoted {
		c.refuse(path, "names the owner %q, which is not a plain string or a whole number", name)
	}
	return fields[at].key
}
