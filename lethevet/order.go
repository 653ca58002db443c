package lethevet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ast/inspector"
)

// loop judges the body of a range over a map. It knows the statements that give the
// same result in any order, and takes every other to depend on it.
type loop struct {
	info *types.Info
	at   inspector.Cursor
	*ast.RangeStmt
	// changed are the outer variables that the body writes, and read is the
	// expressions that must therefore not look at them.
	changed map[*types.Var]bool
	read    []ast.Expr
	// outcomes holds the one constant that each target is set to, or that is returned.
	outcomes map[string]string
	// A loop that stops early has accumulated an arbitrary part of the map.
	accumulates, stops bool
}

func orderMatters(info *types.Info, at inspector.Cursor) bool {
	l := &loop{info: info, at: at, RangeStmt: at.Node().(*ast.RangeStmt), changed: map[*types.Var]bool{}, outcomes: map[string]string{}}
	return l.Tok == token.ASSIGN || !l.commutes(l.Body) || l.accumulates && l.stops || slices.ContainsFunc(l.read, l.seesProgress)
}

func (l *loop) commutes(statements ...ast.Stmt) bool {
	return !slices.ContainsFunc(statements, func(s ast.Stmt) bool { return s != nil && !l.statement(s) })
}

func (l *loop) reads(expressions ...ast.Expr) bool {
	l.read = append(l.read, expressions...)
	return true
}

func (l *loop) statement(statement ast.Stmt) bool {
	switch s := statement.(type) {
	case *ast.BlockStmt:
		return l.commutes(s.List...)
	case *ast.IfStmt:
		return l.isExtreme(s) || l.reads(s.Cond) && l.commutes(s.Init, s.Body, s.Else)
	case *ast.SwitchStmt:
		return l.reads(s.Tag) && l.commutes(s.Init, s.Body)
	case *ast.TypeSwitchStmt:
		return l.commutes(s.Init, s.Body)
	case *ast.CaseClause:
		return l.reads(s.List...) && l.commutes(s.Body...)
	case *ast.RangeStmt:
		return l.reads(s.X) && l.commutes(s.Body)
	case *ast.ForStmt:
		return l.reads(s.Cond) && l.commutes(s.Init, s.Post, s.Body)
	case *ast.DeclStmt:
		for _, spec := range s.Decl.(*ast.GenDecl).Specs {
			if variables, ok := spec.(*ast.ValueSpec); ok {
				l.reads(variables.Values...)
			}
		}
		return true
	case *ast.BranchStmt:
		l.stops = l.stops || s.Label != nil || s.Tok == token.BREAK && l.isInnermost(s)
		return s.Tok != token.GOTO
	case *ast.ReturnStmt:
		return l.returns(s)
	case *ast.IncDecStmt:
		return l.accumulate(s.X)
	case *ast.ExprStmt:
		return isBuiltin(l.info, s.X, "delete") && l.accumulate(s.X.(*ast.CallExpr).Args[0]) && l.reads(s.X.(*ast.CallExpr).Args[1])
	case *ast.AssignStmt:
		for i, target := range s.Lhs {
			if !l.assigns(target, s.Tok, s.Rhs[min(i, len(s.Rhs)-1)]) {
				return false
			}
		}
		return true
	}
	return false
}

func (l *loop) isInnermost(branch *ast.BranchStmt) bool {
	at, _ := l.at.FindNode(branch)
	for enclosing := range at.Enclosing((*ast.RangeStmt)(nil), (*ast.ForStmt)(nil), (*ast.SwitchStmt)(nil), (*ast.TypeSwitchStmt)(nil)) {
		return enclosing == l.at
	}
	return false
}

func (l *loop) returns(s *ast.ReturnStmt) bool {
	if len(s.Results) > 0 {
		// Whichever error comes first, the event fails.
		if last := s.Results[len(s.Results)-1]; types.Identical(l.info.TypeOf(last), types.Universe.Lookup("error").Type()) {
			return !slices.ContainsFunc(s.Results, l.hasEffect)
		}
	}
	l.stops = true
	for i, result := range s.Results {
		if !l.isOutcome("return "+strconv.Itoa(i), result) {
			return false
		}
	}
	return true
}

// isOutcome reports a constant that is the only one the loop gives to a target.
func (l *loop) isOutcome(target string, value ast.Expr) bool {
	if t := l.info.Types[value]; t.Value == nil && !t.IsNil() {
		return false
	}
	if l.outcomes[target] == "" {
		l.outcomes[target] = types.ExprString(value)
	}
	return l.outcomes[target] == types.ExprString(value)
}

func (l *loop) isOwn(target ast.Expr) bool {
	for {
		switch t := ast.Unparen(target).(type) {
		case *ast.SelectorExpr:
			target = t.X
		case *ast.IndexExpr:
			target = t.X
		default:
			variable := variableOf(l.info, t)
			return types.ExprString(t) == "_" || variable != nil && declaredIn(variable, l.RangeStmt)
		}
	}
}

func (l *loop) accumulate(target ast.Expr) bool {
	if !l.isOwn(target) {
		l.changed[variableOf(l.info, target)], l.accumulates = true, true
	}
	return true
}

func (l *loop) assigns(target ast.Expr, operator token.Token, value ast.Expr) bool {
	item, isItem := ast.Unparen(target).(*ast.IndexExpr)
	call, _ := ast.Unparen(value).(*ast.CallExpr)
	isTarget := func(e ast.Expr) bool { return types.ExprString(e) == types.ExprString(target) }
	switch {
	case l.isOwn(target):
		return l.reads(value)
	case isItem && l.isKey(item.Index):
		return l.accumulate(target) && l.reads(value)
	case operator != token.ASSIGN:
		// Sums of floats are rounded, and sums of strings are sequences.
		basic, ok := l.info.TypeOf(target).Underlying().(*types.Basic)
		commutative := []token.Token{token.ADD_ASSIGN, token.SUB_ASSIGN, token.MUL_ASSIGN, token.OR_ASSIGN, token.AND_ASSIGN, token.XOR_ASSIGN}
		return ok && basic.Info()&types.IsInteger != 0 && slices.Contains(commutative, operator) && l.accumulate(target) && l.reads(value)
	case isItem && isMap(l.info.TypeOf(item.X)):
		return (l.info.Types[item.Index].Value == nil || l.isOutcome(types.ExprString(target), value)) && l.accumulate(target) && l.reads(item.Index, value)
	case isItem:
		return isSortedNext(l.info, l.at, variableOf(l.info, target)) && l.accumulate(target) && l.reads(value)
	case isBuiltin(l.info, value, "append"):
		return isTarget(call.Args[0]) && isSortedNext(l.info, l.at, variableOf(l.info, target)) && l.accumulate(target) && l.reads(call.Args[1:]...)
	case isBuiltin(l.info, value, "min") || isBuiltin(l.info, value, "max"):
		return slices.ContainsFunc(call.Args, isTarget) && l.accumulate(target) && l.reads(slices.DeleteFunc(slices.Clone(call.Args), isTarget)...)
	}
	if either, ok := value.(*ast.BinaryExpr); ok && isTarget(either.X) && (either.Op == token.LOR || either.Op == token.LAND) {
		return l.accumulate(target) && l.reads(either.Y)
	}
	l.changed[variableOf(l.info, target)] = true
	return l.isOutcome(types.ExprString(target), value)
}

// isExtreme reports "if x > best { best = x }".
func (l *loop) isExtreme(s *ast.IfStmt) bool {
	test, ok := s.Cond.(*ast.BinaryExpr)
	if !ok || s.Init != nil || s.Else != nil || len(s.Body.List) != 1 || !slices.Contains([]token.Token{token.LSS, token.GTR, token.LEQ, token.GEQ}, test.Op) {
		return false
	}
	set, ok := s.Body.List[0].(*ast.AssignStmt)
	if !ok || set.Tok != token.ASSIGN || len(set.Lhs) != 1 {
		return false
	}
	x, y, best, candidate := types.ExprString(test.X), types.ExprString(test.Y), types.ExprString(set.Lhs[0]), types.ExprString(set.Rhs[0])
	return (x == best && y == candidate || y == best && x == candidate) && l.accumulate(set.Lhs[0]) && l.reads(set.Rhs[0])
}

// isKey reports the map's own key, which no other round of the loop has.
func (l *loop) isKey(expression ast.Expr) bool {
	name, ok := expression.(*ast.Ident)
	return ok && l.Key != nil && isMap(l.info.TypeOf(l.X)) && l.info.Uses[name] == variableOf(l.info, l.Key)
}

// seesProgress reports an expression that can tell which rounds came before.
func (l *loop) seesProgress(expression ast.Expr) (sees bool) {
	if expression == nil {
		return false
	}
	ast.Inspect(expression, func(n ast.Node) bool {
		if name, ok := n.(*ast.Ident); ok && variableOf(l.info, name) != nil {
			sees = sees || l.changed[variableOf(l.info, name)]
		}
		item, ok := n.(*ast.IndexExpr)
		return !ok || !l.isKey(item.Index)
	})
	return sees || l.hasEffect(expression)
}

// hasEffect reports a call that is given the tables or a writer, or is of a closure.
func (l *loop) hasEffect(expression ast.Expr) bool {
	for n := range ast.Preorder(expression) {
		name, ok := n.(*ast.Ident)
		if !ok {
			continue
		}
		if variable := variableOf(l.info, name); variable != nil && !declaredIn(variable, l.RangeStmt) {
			write, _, _ := types.LookupFieldOrMethod(variable.Type(), true, nil, "Write")
			if write != nil || isTables(variable.Type()) || variable.Kind() == types.LocalVar && signatureOf(variable.Type()) != nil {
				return true
			}
		}
	}
	return false
}
