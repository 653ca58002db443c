package lethevet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// scan adds what a function or an expression mentions to a node's steps.
func (g *graph) scan(n *node, code inspector.Cursor) {
	code.Inspect(nil, func(at inspector.Cursor) bool {
		switch syntax := at.Node().(type) {
		case *ast.FuncLit:
			if takesTables(g.info.TypeOf(syntax)) && g.literal(syntax) != n {
				g.addStep(n, step{pos: syntax.Pos(), to: g.literal(syntax)})
				return false
			}
		case *ast.Ident:
			g.scanName(n, code, at, syntax)
		case *ast.RangeStmt:
			if isMap(g.info.TypeOf(syntax.X)) && orderMatters(g.info, at) {
				g.addHazard(n, syntax.Pos(), mapOrder, "range "+types.ExprString(syntax.X))
			}
		case *ast.CallExpr:
			if method, ok := typeutil.Callee(g.info, syntax).(*types.Func); ok && interfaceOf(method) != nil && isIn(method, modelPath) {
				for i := range min(method.Signature().Params().Len(), len(syntax.Args)) {
					if method.Signature().Params().At(i).Name() == "query" {
						g.scanSQL(n, at.ChildAt(edge.CallExpr_Args, i))
					}
				}
			}
		}
		return true
	})
}

func (g *graph) scanName(n *node, code, at inspector.Cursor, name *ast.Ident) {
	object := origin(g.info.Uses[name])
	if object == nil {
		return
	}
	variable, _ := object.(*types.Var)
	if variable != nil && (declaredIn(variable, code.Node()) || isOnlySet(at)) {
		return // its values are scanned where they are written
	}
	call, isCalled := callOf(at)
	unordered := isCalled && !takesTables(object.Type()) && !orderShows(g.info, call)
	if h, found := hazardOf(object); found {
		if h != mapOrder || !unordered {
			g.addHazard(n, name.Pos(), h, nameOf(object))
		}
		return
	}
	if variable == nil || isFollowed(variable) {
		g.addStep(n, step{pos: name.Pos(), to: g.nodeOf(object), unordered: unordered})
	}
	// A generic function calls the methods of its constraints on these very types.
	if arguments, function := g.info.Instances[name].TypeArgs, signatureOf(object.Type()); function != nil {
		for i := range min(arguments.Len(), function.TypeParams().Len()) {
			for method := range function.TypeParams().At(i).Underlying().(*types.Interface).Methods() {
				if found, _, _ := types.LookupFieldOrMethod(arguments.At(i), true, method.Pkg(), method.Name()); found != nil {
					g.addStep(n, step{pos: name.Pos(), to: g.nodeOf(origin(found))})
				}
			}
		}
	}
}

func (g *graph) addStep(n *node, s step) {
	if !g.allows(g.pass.Fset, s.pos) {
		n.steps = append(n.steps, s)
	}
}

func (g *graph) addHazard(n *node, pos token.Pos, h hazard, name string) {
	s, place := step{pos: pos}, g.pass.Fset.Position(pos)
	if !n.isRoot {
		name += fmt.Sprintf(" (%s:%d)", filepath.Base(place.Filename), place.Line)
	}
	s.known.Chains[h] = []string{name}
	g.addStep(n, s)
}

// isOnlySet reports a name that is assigned to, or is the key of a struct's literal.
func isOnlySet(name inspector.Cursor) bool {
	if name.ParentEdgeKind() == edge.SelectorExpr_Sel {
		name = name.Parent()
	}
	if assignment, ok := name.Parent().Node().(*ast.AssignStmt); ok {
		return name.ParentEdgeKind() == edge.AssignStmt_Lhs && assignment.Tok == token.ASSIGN
	}
	return name.ParentEdgeKind() == edge.KeyValueExpr_Key
}

// callOf returns the call in which a name is the function.
func callOf(name inspector.Cursor) (inspector.Cursor, bool) {
	for {
		switch name.ParentEdgeKind() {
		case edge.SelectorExpr_Sel, edge.IndexExpr_X, edge.IndexListExpr_X, edge.ParenExpr_X:
			name = name.Parent()
		default:
			return name.Parent(), name.ParentEdgeKind() == edge.CallExpr_Fun
		}
	}
}

// isMap reports a map, or a type parameter that can be one.
func isMap(t types.Type) bool {
	if union, ok := t.(*types.Union); ok {
		return isMap(union.Term(0).Type())
	}
	switch t := t.Underlying().(type) {
	case *types.Map:
		return true
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			if isMap(embedded) {
				return true
			}
		}
	}
	return false
}
