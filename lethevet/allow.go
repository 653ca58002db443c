package lethevet

import (
	"go/ast"
	"go/token"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const allowDirective = "//lethevet:allow"

type line struct {
	file   *token.File
	number int
}

func lineOf(files *token.FileSet, pos token.Pos) line {
	return line{files.File(pos), files.PositionFor(pos, false).Line}
}

// allowances are the lines that a directive exempts.
type allowances struct {
	allowed map[line]bool
	// unexplained directives give no reason, and exempt nothing.
	unexplained []token.Pos
}

func findAllowances(pass *analysis.Pass) allowances {
	a := allowances{allowed: map[line]bool{}}
	for _, file := range pass.Files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				reason, found := strings.CutPrefix(comment.Text, allowDirective)
				if !found {
					continue
				}
				if reason, _, _ = strings.Cut(reason, "//"); strings.TrimSpace(reason) == "" {
					a.unexplained = append(a.unexplained, comment.Pos())
					continue
				}
				at := lineOf(pass.Fset, comment.Pos())
				if !hasCode(pass.Fset, file, at) {
					at.number++
				}
				a.allowed[at] = true
			}
		}
	}
	return a
}

func hasCode(files *token.FileSet, file *ast.File, at line) bool {
	for n := range ast.Preorder(file) {
		if name, ok := n.(*ast.Ident); ok && lineOf(files, name.Pos()) == at {
			return true
		}
	}
	return false
}

func (a allowances) allows(files *token.FileSet, pos token.Pos) bool {
	return len(a.allowed) > 0 && a.allowed[lineOf(files, pos)]
}
