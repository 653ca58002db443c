package lethevet

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const (
	lethePath = "github.com/lethe/lethe"
	modelPath = lethePath + "/internal/model"
)

// isStandard reports a package of the standard library. Its insides are not
// followed: fmt and encoding/json reach randomness and maps in ways that never show.
func isStandard(pass *analysis.Pass) bool {
	if pass.Module != nil && pass.Module.Path != "" {
		return pass.Module.Path == "std"
	}
	return !hasDomain(pass.Pkg) && pass.Pkg.Path() != "command-line-arguments"
}

func hasDomain(p *types.Package) bool {
	first, _, _ := strings.Cut(p.Path(), "/")
	return strings.Contains(first, ".")
}

// is reports whether an object is one of a package's own functions, types or variables.
func is(object types.Object, path string, names ...string) bool {
	return object != nil && isIn(object, path) && object.Parent() == object.Pkg().Scope() && slices.Contains(names, object.Name())
}

func isIn(object types.Object, paths ...string) bool {
	return object.Pkg() != nil && slices.Contains(paths, object.Pkg().Path())
}

func isType(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && is(named.Obj(), path, name)
}

func isTables(t types.Type) bool { return isType(t, modelPath, "Tables") }

func signatureOf(t types.Type) *types.Signature {
	if t == nil {
		return nil
	}
	signature, _ := t.Underlying().(*types.Signature)
	return signature
}

func takesTables(t types.Type) bool {
	signature := signatureOf(t)
	return signature != nil && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(v *types.Var) bool { return isTables(v.Type()) })
}

// isListener knows a listener by its signature, which Listen and Listener.Notify
// fix. So it need not matter which package registers it.
func isListener(t types.Type) bool {
	s := signatureOf(t)
	if s == nil || s.Params().Len() != 2 || s.Results().Len() != 0 || !isType(s.Params().At(0).Type(), "context", "Context") {
		return false
	}
	event := s.Params().At(1).Type()
	return isType(event, modelPath, "StoredEvent") || isType(event, lethePath, "Typed")
}

var clockName = regexp.MustCompile(`(?i)^now|now$|clock`)

// isInjectedClock reports a func() time.Time that is named as a clock and whose
// code is chosen elsewhere.
func isInjectedClock(object types.Object) bool {
	s := signatureOf(object.Type())
	if s == nil || s.Params().Len() != 0 || s.Results().Len() != 1 || !isType(s.Results().At(0).Type(), "time", "Time") {
		return false
	}
	_, isVariable := object.(*types.Var)
	return (isVariable || interfaceOf(object) != nil) && clockName.MatchString(object.Name())
}

// interfaceOf returns the interface that an object is a method of, if it is.
func interfaceOf(object types.Object) *types.Interface {
	method, ok := object.(*types.Func)
	if !ok || method.Signature().Recv() == nil {
		return nil
	}
	declared, _ := method.Signature().Recv().Type().Underlying().(*types.Interface)
	return declared
}

// hazardOf reports a function or variable that is a hazard in itself.
func hazardOf(object types.Object) (hazard, bool) {
	function, _ := object.(*types.Func)
	switch {
	case is(object, "time", "Now", "Since", "Until", "After", "AfterFunc", "Sleep", "Tick", "NewTicker", "NewTimer"),
		is(object, "context", "WithTimeout", "WithTimeoutCause", "WithDeadline", "WithDeadlineCause"),
		isInjectedClock(object):
		return clock, true
	case isIn(object, "math/rand", "math/rand/v2", "crypto/rand"), is(object, "hash/maphash", "MakeSeed"):
		return randomness, true
	case isListener(object.Type()):
		return listener, true
	case isMapIterator(object), function != nil && function.FullName() == "(*sync.Map).Range":
		return mapOrder, true
	}
	return 0, false
}

func isMapIterator(object types.Object) bool { return is(object, "maps", "Keys", "Values", "All") }

// holdsFunction reports a function type, or a collection of functions.
func holdsFunction(t types.Type) bool {
	for range 4 { // a type can be its own element
		collection, ok := t.Underlying().(interface{ Elem() types.Type })
		if !ok {
			break
		}
		t = collection.Elem()
	}
	return signatureOf(t) != nil
}

// origin returns the declared form of a generic function's or type's member.
func origin(object types.Object) types.Object {
	switch object := object.(type) {
	case *types.Func:
		return object.Origin()
	case *types.Var:
		return object.Origin()
	}
	return nil
}

func isGlobal(object types.Object) bool {
	return object.Pkg() != nil && object.Parent() == object.Pkg().Scope()
}

func nameOf(object types.Object) string {
	if isGlobal(object) {
		return object.Pkg().Name() + "." + object.Name()
	}
	if method, ok := object.(*types.Func); ok && method.Signature().Recv() != nil {
		receiver := method.Signature().Recv().Type()
		if pointer, ok := receiver.(*types.Pointer); ok {
			receiver = pointer.Elem()
		}
		if named, ok := types.Unalias(receiver).(*types.Named); ok {
			return nameOf(named.Obj()) + "." + object.Name()
		}
	}
	return object.Name()
}
