package lethevet

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"
)

// graph says what each function and variable of one package mentions. A mention
// counts as a call, which is how function values are followed.
type graph struct {
	pass *analysis.Pass
	info *types.Info
	// nodes are in the order made, so that the chains do not vary between runs.
	nodes    []*node
	roots    []*node
	byObject map[types.Object]*node
	literals map[*ast.FuncLit]*node
	flows
	allowances
}

// node is a function, or a variable with all the values that it is given.
type node struct {
	name  string
	steps []step
	// isRoot marks a projection's code.
	isRoot bool
}

// step is one mention: of a node, or else of something whose chains are known.
type step struct {
	pos   token.Pos
	to    *node
	known reaches
	// unordered is set if the order of a call's result cannot show.
	unordered bool
}

func newGraph(pass *analysis.Pass) *graph {
	g := &graph{pass: pass, info: pass.TypesInfo, byObject: map[types.Object]*node{}, literals: map[*ast.FuncLit]*node{}}
	if isStandard(pass) {
		return g
	}
	files := inspector.New(pass.Files).Root()
	g.flows, g.allowances = findFlows(g.info, files), findAllowances(pass)
	for at := range files.Preorder((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		switch function := at.Node().(type) {
		case *ast.FuncDecl:
			object := g.info.Defs[function.Name]
			n := g.nodeOf(object)
			if takesTables(object.Type()) {
				g.addRoot(n)
			}
			g.scan(n, at)
		case *ast.FuncLit:
			if takesTables(g.info.TypeOf(function)) {
				g.scan(g.literal(function), at)
			}
		}
	}
	for _, variable := range g.variables {
		for _, value := range g.values[variable] {
			if isFollowed(variable) {
				g.scan(g.nodeOf(variable), value)
			}
		}
	}
	for _, code := range g.handedOver {
		g.scan(g.addRoot(g.add(code.to)), code.value)
	}
	for _, schema := range g.schemas {
		g.scanSQL(g.addRoot(g.add("Projection.Schema")), schema)
	}
	return g
}

func (g *graph) add(name string) *node {
	g.nodes = append(g.nodes, &node{name: name})
	return g.nodes[len(g.nodes)-1]
}

func (g *graph) addRoot(n *node) *node {
	n.isRoot, g.roots = true, append(g.roots, n)
	return n
}

func (g *graph) literal(function *ast.FuncLit) *node {
	if g.literals[function] == nil {
		g.literals[function] = g.addRoot(g.add("handler"))
	}
	return g.literals[function]
}

func (g *graph) nodeOf(object types.Object) *node {
	if n := g.byObject[object]; n != nil {
		return n
	}
	n := g.add(nameOf(object))
	g.byObject[object] = n
	if imported := new(reaches); object.Pkg() != g.pass.Pkg && g.pass.ImportObjectFact(object, imported) {
		n.steps = append(n.steps, step{known: *imported})
	}
	for _, method := range g.implementations(object) {
		n.steps = append(n.steps, step{to: g.nodeOf(method)})
	}
	return n
}

// implementations returns this package's methods that an interface's method may be.
// Interfaces as common as error would tie every projection to unrelated code.
func (g *graph) implementations(method types.Object) (methods []types.Object) {
	declared := interfaceOf(method)
	if declared == nil || method.Pkg() == nil || isIn(method, modelPath) || method.Pkg() != g.pass.Pkg && !hasDomain(method.Pkg()) {
		return nil
	}
	scope := g.pass.Pkg.Scope()
	for _, name := range scope.Names() {
		named, ok := scope.Lookup(name).(*types.TypeName)
		if ok && !types.IsInterface(named.Type()) && types.Implements(types.NewPointer(named.Type()), declared) {
			if found, _, _ := types.LookupFieldOrMethod(named.Type(), true, method.Pkg(), method.Name()); found != nil {
				methods = append(methods, origin(found))
			}
		}
	}
	return methods
}

// chain returns the names that lead from a step to a hazard, given those of nodes.
func (s step) chain(h hazard, chains map[*node][]string) []string {
	switch {
	case h == mapOrder && s.unordered:
		return nil
	case s.to == nil:
		return s.known.Chains[h]
	case chains[s.to] == nil:
		return nil
	}
	return append([]string{s.to.name}, chains[s.to]...)
}

// chains finds a shortest chain to a hazard from each included node that has one.
func (g *graph) chains(h hazard, include func(*node) bool) map[*node][]string {
	type mention struct {
		by *node
		step
	}
	var queue []mention
	mentions := map[*node][]mention{}
	for _, n := range g.nodes {
		for _, s := range n.steps {
			if s.to == nil {
				queue = append(queue, mention{n, s})
			} else {
				mentions[s.to] = append(mentions[s.to], mention{n, s})
			}
		}
	}
	chains := map[*node][]string{}
	for ; len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; chains[m.by] == nil && include(m.by) {
			if chains[m.by] = m.chain(h, chains); chains[m.by] != nil {
				queue = append(queue, mentions[m.by]...)
			}
		}
	}
	return chains
}

func (g *graph) exportFacts() {
	// An interface's method has a node only if this package happens to mention it.
	for _, name := range g.pass.Pkg.Scope().Names() {
		if declared, ok := g.pass.Pkg.Scope().Lookup(name).Type().Underlying().(*types.Interface); ok && len(g.nodes) > 0 {
			for method := range declared.ExplicitMethods() {
				g.nodeOf(method)
			}
		}
	}
	var chains [hazards]map[*node][]string
	for h := range hazards {
		chains[h] = g.chains(h, func(*node) bool { return true })
	}
	for object, n := range g.byObject {
		fact, found := new(reaches), false
		for h := range hazards {
			fact.Chains[h] = chains[h][n]
			found = found || fact.Chains[h] != nil
		}
		if found && object.Pkg() == g.pass.Pkg {
			g.pass.ExportObjectFact(object, fact)
		}
	}
}
