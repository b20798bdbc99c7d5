//go:build upgrade

package upgrade

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// A running program shows a metric only once it has a sample, and leaves empty keys out of its JSON.
// So these names come from the source, wherever in the module it lies.

// loadedPrograms spares each sort of name its own type check. The tests that use it run one after the other.
var loadedPrograms = map[version][]*packages.Package{}

// loadProgram returns the module's packages that are part of the program.
func loadProgram(t *testing.T, v version) []*packages.Package {
	t.Helper()
	if loaded, ok := loadedPrograms[v]; ok {
		return loaded
	}
	config := &packages.Config{Context: t.Context(), Dir: v.source, Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedModule}
	program, err := packages.Load(config, mainPackage)
	must(t, err)
	var own []string
	for p := range packages.Postorder(program) {
		if p.Module != nil && p.Module.Main {
			own = append(own, p.PkgPath)
		}
	}
	config.Mode = packages.NeedName | packages.NeedSyntax | packages.NeedTypes
	loaded, err := packages.Load(config, own...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot read the source in %s", v.source)
	}
	loadedPrograms[v] = loaded
	return loaded
}

// nodesOf returns a package's syntax nodes of one type.
func nodesOf[T ast.Node](p *packages.Package) []T {
	var found []T
	for _, file := range p.Syntax {
		for node := range ast.Preorder(file) {
			if node, ok := node.(T); ok {
				found = append(found, node)
			}
		}
	}
	return found
}

var metricLiteral = regexp.MustCompile(`^"(plumbline_\w+)"$`)

// metricNames finds the strings that are a metric's whole name.
func metricNames(t *testing.T, v version) names {
	all := names{}
	for _, p := range loadProgram(t, v) {
		for _, literal := range nodesOf[*ast.BasicLit](p) {
			if match := metricLiteral.FindStringSubmatch(literal.Value); match != nil {
				all[name{"metric", match[1]}] = name{}
			}
		}
	}
	return all
}

var outputComment = regexp.MustCompile("^(\\w+) is what `(.+ -o json)` prints")

// jsonNames follows each type whose comment starts like "report is what `status -o json` prints".
func jsonNames(t *testing.T, v version) names {
	all := names{}
	for _, p := range loadProgram(t, v) {
		for _, declaration := range nodesOf[*ast.GenDecl](p) {
			match := outputComment.FindStringSubmatch(declaration.Doc.Text())
			if match == nil {
				continue
			}
			output := name{"output", match[2]}
			all[output] = name{}
			all.addKeys(p.Types.Scope().Lookup(match[1]).Type(), name{kind: "key of " + output.text}, output, nil)
		}
	}
	return all
}

// fleetYAMLNames follows the type fleetYAML, which the file is decoded into.
func fleetYAMLNames(t *testing.T, v version) names {
	all := names{}
	for _, p := range loadProgram(t, v) {
		if file := p.Types.Scope().Lookup("fleetYAML"); file != nil {
			all.addKeys(file.Type(), name{kind: "key of fleet.yaml"}, name{}, nil)
		}
	}
	return all
}

// addKeys adds the keys that encoding/json gives to the value at a path. They are part of parent.
// outer holds the types around the value, so that a recursive one ends.
func (all names) addKeys(value types.Type, at, parent name, outer []types.Type) {
	encodesItself, _, _ := types.LookupFieldOrMethod(value, true, nil, "MarshalJSON")
	if encodesItself != nil || slices.Contains(outer, value) {
		return
	}
	outer = append(outer, value)
	switch value := value.Underlying().(type) {
	case *types.Map:
		for _, key := range constantsOf(value.Key()) {
			all[at.child(key)] = parent
		}
		all.addKeys(value.Elem(), at, parent, outer)
	case interface{ Elem() types.Type }: // A pointer, a slice or an array.
		all.addKeys(value.Elem(), at, parent, outer)
	case *types.Struct:
		for i := range value.NumFields() {
			field := value.Field(i)
			key, _, _ := strings.Cut(reflect.StructTag(value.Tag(i)).Get("json"), ",")
			switch {
			case field.Embedded() && key == "":
				all.addKeys(field.Type(), at, parent, outer)
			case field.Exported() && key != "-":
				child := at.child(cmp.Or(key, field.Name()))
				all[child] = parent
				all.addKeys(field.Type(), child, child, outer)
			}
		}
	}
}

// constantsOf returns the strings that a type's package declares as its values.
func constantsOf(enum types.Type) []string {
	enum = types.Unalias(enum)
	named, ok := enum.(*types.Named)
	if !ok {
		return nil
	}
	var values []string
	scope := named.Obj().Pkg().Scope()
	for _, identifier := range scope.Names() {
		if c, ok := scope.Lookup(identifier).(*types.Const); ok && c.Type() == enum && c.Val().Kind() == constant.String {
			values = append(values, constant.StringVal(c.Val()))
		}
	}
	return values
}
