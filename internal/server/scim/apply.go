package scim

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// maxValues bounds each list of a user's.
const maxValues = 100

// apply changes the object that has the path's first attribute.
func (o operation) apply(parent object) (err error) {
	a, value := o.path[0], any(nil)
	switch {
	case a.list:
		var list []any
		if list, err = o.applyToList(items(parent[a.name])); len(list) > 0 {
			value = list
		}
	case a.parts != nil:
		inner, _ := parent[a.name].(object)
		if inner, err = o.applyToObject(inner); len(inner) > 0 {
			value = inner
		}
	case o.op != opRemove:
		value, err = a.scalar(o.value)
	}
	if parent[a.name] = value; value == nil {
		delete(parent, a.name)
	}
	return err
}

// applyToObject returns a complex value after the change. Parts that are not given stay.
func (o operation) applyToObject(current object) (object, error) {
	a, changed := o.path[0], object{}
	maps.Copy(changed, current)
	if len(o.path) > 1 {
		o.path = o.path[1:]
		return changed, o.apply(changed)
	}
	// Entra may send a manager as a list of one.
	given := items(o.value)
	if o.op == opRemove || len(given) == 0 || given[0] == "" {
		return nil, nil
	} else if len(given) > 1 {
		return nil, refuse("invalidValue", a.name+" takes one value")
	}
	values, err := a.asObject(given[0])
	if err != nil {
		return nil, err
	}
	parts, err := operationsFrom(a, o.op, values)
	if err != nil {
		return nil, err
	}
	return changed, applyAll(parts, changed)
}

func applyAll(operations []operation, resource object) error {
	for _, o := range operations {
		if err := o.apply(resource); err != nil {
			return err
		}
	}
	return nil
}

func (o operation) applyToList(current []any) (list []any, err error) {
	var changed []any
	if o.where != nil || len(o.path) > 1 {
		list, changed, err = o.applyToChosen(current)
	} else {
		list, changed, err = o.applyToWhole(current)
	}
	if at := slices.IndexFunc(changed, isPrimary); at >= 0 {
		for _, item := range list {
			if isPrimary(item) && !reflect.DeepEqual(item, changed[at]) {
				item.(object)["primary"] = false
			}
		}
	}
	if list = slices.DeleteFunc(list, isHollow); len(list) > maxValues {
		return nil, o.tooMany()
	}
	return list, err
}

func (o operation) tooMany() error {
	return refuse("invalidValue", fmt.Sprintf("%s has more than the limit of %d values", o.path[0].name, maxValues))
}

func isPrimary(item any) bool { return child(item, "primary") == true }

// isHollow reports a value of which only labels are left.
func isHollow(item any) bool {
	return !slices.ContainsFunc(sortedKeys(item.(object)), func(key string) bool { return key != "type" && key != "primary" })
}

func (o operation) applyToChosen(current []any) (list, changed []any, err error) {
	chosen := func(item any) bool { return o.where == nil || o.where.matches(item.(object)) }
	if o.op != opRemove && !slices.ContainsFunc(current, chosen) {
		// Entra replaces the work address of someone who has none.
		made := object{}
		if o.where != nil {
			maps.Copy(made, o.where.equal)
		}
		if current = append(current, made); !chosen(made) {
			return nil, nil, refuse("noTarget", "no value of "+o.path[0].name+" matches the path")
		}
	}
	for _, item := range current {
		if chosen(item) {
			if item, err = o.applyToObject(item.(object)); err != nil {
				return nil, nil, err
			}
			changed = append(changed, item)
		}
		list = append(list, item)
	}
	return list, changed, nil
}

func (o operation) applyToWhole(current []any) (list, given []any, err error) {
	if len(items(o.value)) > maxValues {
		return nil, nil, o.tooMany()
	}
	for _, value := range items(o.value) {
		item, err := operation{op: opAdd, path: o.path, value: value}.applyToObject(nil)
		if given = append(given, item); err != nil {
			return nil, nil, err
		}
	}
	isGiven := func(item any) bool {
		return slices.ContainsFunc(given, func(other any) bool {
			return reflect.DeepEqual(item, other) || o.op == opRemove && child(item, "value") != nil && child(item, "value") == child(other, "value")
		})
	}
	switch {
	case o.op == opReplace || o.op == opRemove && o.value == nil:
		return given, given, nil
	case o.op == opRemove:
		return slices.DeleteFunc(current, isGiven), nil, nil
	}
	return append(slices.DeleteFunc(current, isGiven), given...), given, nil
}
