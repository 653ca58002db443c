package lethevet

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// flows are the expressions that a package gives to variables, fields and
// parameters, wherever and in whatever order it does.
type flows struct {
	variables []*types.Var
	values    map[*types.Var][]inspector.Cursor
	// handedOver is code that is given to Lethe as a projection's, and schemas its SQL.
	handedOver []handover
	schemas    []inspector.Cursor
}

type handover struct {
	to    string
	value inspector.Cursor
}

func findFlows(info *types.Info, files inspector.Cursor) flows {
	f := flows{values: map[*types.Var][]inspector.Cursor{}}
	for at := range files.Preorder((*ast.AssignStmt)(nil), (*ast.ValueSpec)(nil), (*ast.RangeStmt)(nil), (*ast.CompositeLit)(nil), (*ast.CallExpr)(nil)) {
		switch n := at.Node().(type) {
		case *ast.AssignStmt:
			for i, target := range n.Lhs {
				f.give(variableOf(info, target), at.ChildAt(edge.AssignStmt_Rhs, min(i, len(n.Rhs)-1)))
			}
		case *ast.ValueSpec:
			for i, name := range n.Names {
				if len(n.Values) > 0 {
					f.give(variableOf(info, name), at.ChildAt(edge.ValueSpec_Values, min(i, len(n.Values)-1)))
				}
			}
		case *ast.RangeStmt:
			f.give(variableOf(info, n.Value), at.ChildAt(edge.RangeStmt_X, -1))
		case *ast.CompositeLit:
			f.giveFields(info, at, n)
		case *ast.CallExpr:
			f.giveArguments(info, at, n)
		}
	}
	return f
}

func (f *flows) give(variable *types.Var, value inspector.Cursor) {
	if variable == nil {
		return
	}
	variable = variable.Origin()
	if variable.IsField() && isIn(variable, modelPath) {
		switch variable.Name() {
		case "Apply":
			f.handedOver = append(f.handedOver, handover{"Handler.Apply", value})
			return
		case "Schema", "PostgresSchema":
			f.schemas = append(f.schemas, value)
		}
	}
	if f.values[variable] == nil {
		f.variables = append(f.variables, variable)
	}
	f.values[variable] = append(f.values[variable], value)
}

func (f *flows) giveFields(info *types.Info, at inspector.Cursor, literal *ast.CompositeLit) {
	t := info.TypeOf(literal).Underlying()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	fields, ok := t.(*types.Struct)
	for i := 0; ok && i < len(literal.Elts); i++ {
		element := at.ChildAt(edge.CompositeLit_Elts, i)
		if pair, keyed := literal.Elts[i].(*ast.KeyValueExpr); keyed {
			f.give(variableOf(info, pair.Key), element.ChildAt(edge.KeyValueExpr_Value, -1))
		} else {
			f.give(fields.Field(i), element)
		}
	}
}

func (f *flows) giveArguments(info *types.Info, at inspector.Cursor, call *ast.CallExpr) {
	callee := typeutil.StaticCallee(info, call)
	if callee == nil || len(call.Args) == 0 {
		return
	}
	if is(callee, lethePath, "On", "Upgrade") {
		f.handedOver = append(f.handedOver, handover{nameOf(callee), at.ChildAt(edge.CallExpr_Args, len(call.Args)-1)})
		return
	}
	arguments := 0
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && info.Selections[selector] != nil && info.Selections[selector].Kind() == types.MethodExpr {
		arguments = 1 // after the receiver
	}
	parameters := callee.Origin().Signature().Params()
	for i := arguments; i < len(call.Args); i++ {
		f.give(parameters.At(min(i-arguments, parameters.Len()-1)), at.ChildAt(edge.CallExpr_Args, i))
	}
}

// variableOf returns the variable or field that an expression is, or is an item of.
func variableOf(info *types.Info, expression ast.Expr) *types.Var {
	switch e := ast.Unparen(expression).(type) {
	case *ast.Ident:
		variable, _ := info.ObjectOf(e).(*types.Var)
		return variable
	case *ast.SelectorExpr:
		return variableOf(info, e.Sel)
	case *ast.IndexExpr:
		return variableOf(info, e.X)
	case *ast.StarExpr:
		return variableOf(info, e.X)
	}
	return nil
}

// isFollowed reports whether a mention of a variable reaches what its values do.
// Fields and parameters carry other data for other callers, such as the time that
// an append puts in an event, so only their functions count.
func isFollowed(variable *types.Var) bool {
	_, isBasic := variable.Type().Underlying().(*types.Basic)
	return variable.Kind() == types.PackageVar || holdsFunction(variable.Type()) ||
		variable.Kind() == types.LocalVar && (isBasic || isType(variable.Type(), "time", "Time"))
}

func declaredIn(variable *types.Var, n ast.Node) bool {
	return !variable.IsField() && n.Pos() <= variable.Pos() && variable.Pos() < n.End()
}
