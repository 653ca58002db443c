package scim

import (
	"fmt"
	"slices"
	"strings"

	filter "github.com/scim2/filter-parser/v2"
)

const (
	opAdd     = "add"
	opReplace = "replace"
	opRemove  = "remove"
)

// operation changes one attribute.
type operation struct {
	op   string
	path []*attribute
	// where, if set, chooses among the values of the list on the path.
	where *condition
	value any
}

// operationsOf reads a PATCH.
func operationsOf(kind *attribute, body object, limit int) (all []operation, err error) {
	given := items(field(body, "Operations"))
	if len(given) == 0 || len(given) > limit {
		return nil, refuse("invalidSyntax", fmt.Sprintf("a PATCH has from 1 to %d Operations", limit))
	}
	for _, item := range given {
		o, _ := item.(object)
		op, value := strings.ToLower(text(field(o, "op"))), field(o, "value")
		path, isText := field(o, "path").(string)
		values, isObject := value.(object)
		var some []operation
		switch {
		case op != opAdd && op != opReplace && op != opRemove:
			err = refuse("invalidSyntax", "an operation is add, replace or remove")
		case path != "":
			some, err = operationAt(kind, op, path, value, true)
		case op == opRemove:
			err = refuse("noTarget", "remove needs a path")
		case !isObject || !isText && field(o, "path") != nil:
			err = refuse("invalidValue", "an operation needs a path, or an object as its value")
		default:
			some, err = operationsFrom(kind, op, values)
		}
		if all = append(all, some...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// operationsFrom reads a whole resource, or the value of an operation with no path. Its keys are paths.
func operationsFrom(kind *attribute, op string, values object) (all []operation, err error) {
	for _, key := range sortedKeys(values) {
		some, err := operationAt(kind, op, key, values[key], false)
		if all = append(all, some...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// operationAt returns none for what is not kept: a read-only attribute, a password, another
// extension's attribute and, unless strict, any other that is unknown.
func operationAt(kind *attribute, op, path string, value any, strict bool) ([]operation, error) {
	if inner, ok := value.(object); ok && strings.EqualFold(path, kind.name) {
		return operationsFrom(kind, op, inner)
	}
	name, brackets, hasFilter := strings.Cut(path, "[")
	o := operation{op: op, path: kind.resolve(name), value: value}
	if o.path == nil {
		plain := trimPrefixFold(strings.ToLower(name), kind.name+":")
		if strict && !strings.HasPrefix(plain, "urn:") && !slices.Contains([]string{"password", "groups", "schemas"}, plain) {
			return nil, refuse("invalidPath", "a path names an attribute that the resource does not have")
		}
		return nil, nil
	}
	if hasFilter {
		if err := o.narrow(brackets); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(o.path, func(a *attribute) bool { return a.readOnly }) {
		return nil, nil
	}
	return []operation{o}, nil
}

var errPath = refuse("invalidPath", `a path is not understood: write it as in emails[type eq "work"].value`)

// narrow reads what follows a path's opening bracket.
func (o *operation) narrow(brackets string) error {
	list := o.path[len(o.path)-1]
	if !list.list || !isParsable(brackets) {
		return errPath
	}
	parsed, err := filter.ParsePathNumber(forParser("list[" + brackets))
	if err != nil {
		return errPath
	}
	where, err := compile(list, parsed.ValueExpression)
	if o.where = &where; parsed.SubAttribute != nil {
		part := list.part(*parsed.SubAttribute)
		if o.path = append(o.path, part); part == nil {
			return errPath
		}
	}
	return err
}
