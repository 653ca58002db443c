// Package typed finds the personal fields of Go types, once for each type, and
// then in the JSON of each value.
package typed

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/lethe/lethe/internal/model"
)

// Declaration is what a program says about a type of event.
type Declaration struct {
	Action  string
	Version int
	Type    reflect.Type
	// The owner of tagged fields that name none is in OwnerField, or is the stream's subject.
	OwnerField    string
	OwnedByStream bool
}

// hasOwner reports whether the type itself has an owner.
func (d Declaration) hasOwner() bool { return d.OwnerField != "" || d.OwnedByStream }

// Schema is a registered type.
type Schema struct {
	Declaration
	root *node
	// ownerKey is the JSON key of OwnerField.
	ownerKey string
}

type versionedAction struct {
	action  string
	version int
}

// schemas maps a versionedAction to its *Schema, and actions holds each action.
var schemas, actions sync.Map

// Register checks a type and records it for the whole program.
func Register(d Declaration) (*Schema, error) {
	schema, problem := compile(d)
	if problem != "" {
		return nil, model.Invalidf("the type %s of action %q: %s", d.Type, d.Action, problem)
	}
	earlier, _ := schemas.LoadOrStore(versionedAction{d.Action, d.Version}, schema)
	if schema = earlier.(*Schema); schema.Declaration != d {
		return nil, model.Invalidf("version %d of action %q is already registered otherwise, as %s", d.Version, d.Action, schema.Type)
	}
	actions.Store(d.Action, true)
	return schema, nil
}

func compile(d Declaration) (schema *Schema, problem string) {
	switch {
	case strings.TrimSpace(d.Action) == "" || strings.HasPrefix(d.Action, model.OwnPrefix) || strings.HasSuffix(d.Action, "*"):
		return nil, "an action is not empty, does not start with " + model.OwnPrefix + " and does not end in *"
	case d.Version < 1:
		return nil, "a version is 1 or more"
	case d.Type.Kind() != reflect.Struct || WritesItself(d.Type):
		return nil, "it must be a struct that does not write its own JSON or text"
	case d.OwnerField != "" && d.OwnedByStream:
		return nil, "it cannot be owned both by a field and by its stream"
	}
	c := compiler{hasOwner: d.hasOwner(), nodes: map[reflect.Type]*node{}}
	schema = &Schema{Declaration: d, root: c.node(d.Type, d.Type.Name())}
	if d.OwnerField != "" {
		schema.ownerKey = c.ownerKey(c.fields(d.Type, d.Type.Name()), d.OwnerField, d.Type.Name())
	}
	return schema, c.problem
}

// IsRegistered reports whether an action has a type.
func IsRegistered(action string) bool {
	_, found := actions.Load(action)
	return found
}

// All returns every registered type, by action and version.
func All() (all []*Schema) {
	for _, schema := range schemas.Range {
		all = append(all, schema.(*Schema))
	}
	slices.SortFunc(all, func(a, b *Schema) int { return cmp.Or(cmp.Compare(a.Action, b.Action), a.Version-b.Version) })
	return all
}
