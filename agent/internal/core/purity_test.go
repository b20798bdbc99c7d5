package core

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"
)

// The linter keeps clients and clocks out of the decisions, but has no rule for a statement.
func TestDecisionsStartNoGoroutine(t *testing.T) {
	own, _ := filepath.Glob("*.go")
	gate, _ := filepath.Glob("../gate/*.go")
	files := slices.Concat(own, gate)
	if len(own) == 0 || len(gate) == 0 {
		t.Fatal("the packages core and gate were not found")
	}
	for _, name := range files {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			switch node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s is concurrent", positions.Position(node.Pos()))
			}
		}
	}
}
