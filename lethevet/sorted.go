package lethevet

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// orderShows reports whether the order of a call's result, a slice or an iterator,
// can make a difference.
func orderShows(info *types.Info, result inspector.Cursor) bool {
	kind, index := result.ParentEdge()
	switch parent := result.Parent().Node().(type) {
	case *ast.RangeStmt:
		return kind != edge.RangeStmt_X || usesIndex(info, parent) || orderMatters(info, result.Parent())
	case *ast.CallExpr:
		switch callee := typeutil.Callee(info, parent); {
		case is(callee, "slices", "Collect", "AppendSeq", "Clone"):
			return orderShows(info, result.Parent())
		case is(callee, "slices", "Sorted", "SortedFunc", "SortedStableFunc", "Min", "Max", "Contains", "ContainsFunc"),
			is(callee, "maps", "Collect", "Insert"), isBuiltin(info, parent, "len"):
			return false
		}
	case *ast.AssignStmt:
		return kind != edge.AssignStmt_Rhs || !isSortedNext(info, result.Parent(), variableOf(info, parent.Lhs[index]))
	case *ast.ValueSpec:
		return kind != edge.ValueSpec_Values || !isSortedNext(info, result.Parent().Parent().Parent(), variableOf(info, parent.Names[index]))
	}
	return true
}

func usesIndex(info *types.Info, loop *ast.RangeStmt) bool {
	_, overSlice := info.TypeOf(loop.X).Underlying().(*types.Slice)
	return overSlice && loop.Key != nil && types.ExprString(loop.Key) != "_"
}

// isSortedNext reports whether the first thing done with a slice after a statement,
// other than to measure or extend it, is to sort it.
func isSortedNext(info *types.Info, statement inspector.Cursor, slice *types.Var) bool {
	for ; slice != nil; statement = statement.Parent() {
		switch statement.Node().(type) {
		case *ast.FuncDecl, *ast.FuncLit, *ast.File, nil:
			return false
		}
		for next, ok := statement.NextSibling(); ok; next, ok = next.NextSibling() {
			if isSort(info, next.Node(), slice) {
				return true
			}
			for use := range next.Preorder((*ast.Ident)(nil)) {
				if info.Uses[use.Node().(*ast.Ident)] == slice && !isBlind(info, use, slice) {
					return false
				}
			}
		}
	}
	return false
}

// isBlind reports a use of a slice that cannot tell its order.
func isBlind(info *types.Info, use inspector.Cursor, slice *types.Var) bool {
	if use.ParentEdgeKind() == edge.SelectorExpr_Sel {
		use = use.Parent()
	}
	if call, ok := use.Parent().Node().(*ast.CallExpr); ok && isBuiltin(info, call, "append") {
		assignment, ok := use.Parent().Parent().Node().(*ast.AssignStmt)
		return ok && variableOf(info, assignment.Lhs[0]) == slice
	} else if ok {
		return isBuiltin(info, call, "len")
	}
	return use.ParentEdgeKind() == edge.AssignStmt_Lhs
}

func isSort(info *types.Info, statement ast.Node, slice *types.Var) bool {
	expression, ok := statement.(*ast.ExprStmt)
	if !ok {
		return false
	}
	call, ok := expression.X.(*ast.CallExpr)
	if !ok {
		return false
	}
	callee := typeutil.Callee(info, call)
	return (is(callee, "slices", "Sort", "SortFunc", "SortStableFunc") ||
		is(callee, "sort", "Strings", "Ints", "Float64s", "Slice", "SliceStable", "Sort", "Stable")) && mentions(info, call.Args[0], slice)
}

func isBuiltin(info *types.Info, expression ast.Expr, name string) bool {
	call, ok := ast.Unparen(expression).(*ast.CallExpr)
	return ok && typeutil.Callee(info, call) == types.Universe.Lookup(name)
}

func mentions(info *types.Info, code ast.Node, variable *types.Var) bool {
	for n := range ast.Preorder(code) {
		if name, ok := n.(*ast.Ident); ok && variable != nil && info.Uses[name] == variable {
			return true
		}
	}
	return false
}
