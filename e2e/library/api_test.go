package library

import (
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

func isInternal(p *types.Package) bool {
	return p != nil && strings.HasPrefix(p.Path(), module) && slices.Contains(strings.Split(p.Path(), "/"), "internal")
}

// exposure finds the internal types that a user of a package would have to name.
type exposure struct {
	seen  map[types.Type]bool
	found []string
}

func (e *exposure) visit(at string, t types.Type) {
	if named, ok := t.(interface{ Obj() *types.TypeName }); ok && isInternal(named.Obj().Pkg()) {
		e.found = append(e.found, at+" names "+t.String())
		return
	}
	if e.seen[t] {
		return
	}
	e.seen[t] = true
	switch t := t.(type) {
	case *types.Alias:
		e.visit(at, t.Rhs())
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			e.visit(at, argument)
		}
		e.visit(t.Obj().Name(), t.Underlying())
		// The method set includes what an embedded field promotes.
		for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
			e.member(t.Obj().Name(), method.Obj())
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() || field.Embedded() {
				e.visit(at+"."+field.Name(), field.Type())
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			e.member(at, method)
		}
	case *types.Signature:
		for v := range t.Params().Variables() {
			e.visit(at, v.Type())
		}
		for v := range t.Results().Variables() {
			e.visit(at, v.Type())
		}
	case *types.Map:
		e.visit(at, t.Key())
		e.visit(at, t.Elem())
	case interface{ Elem() types.Type }:
		e.visit(at, t.Elem())
	}
}

func (e *exposure) member(at string, o types.Object) {
	if o.Exported() {
		e.visit(at+"."+o.Name(), o.Type())
	}
}

func exposedBy(p *types.Package) []string {
	e := exposure{seen: map[types.Type]bool{}}
	for _, name := range p.Scope().Names() {
		e.member(p.Name(), p.Scope().Lookup(name))
	}
	return e.found
}

func load(t *testing.T, patterns ...string) map[string]*types.Package {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: "../.."}, patterns...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.FailNow()
	}
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		byPath[strings.TrimPrefix(p.PkgPath, module+"/")] = p.Types
	}
	return byPath
}

func TestThePublicAPINamesNoInternalType(t *testing.T) {
	all := load(t, "./agent/...", "./api/...", "./bundle/...", "./diff/...", "./gitsource/...")
	for path, p := range all {
		if found := exposedBy(p); !isInternal(p) && len(found) > 0 {
			t.Errorf("%s:\n%s", path, strings.Join(found, "\n"))
		}
	}
	if len(exposedBy(all["bundle/internal/helm"])) == 0 {
		t.Error("the check finds nothing even in an internal package")
	}

	scope := all["agent"].Scope()
	functions := slices.DeleteFunc(scope.Names(), func(name string) bool {
		function, ok := scope.Lookup(name).(*types.Func)
		return !ok || !function.Exported()
	})
	if !slices.Equal(functions, []string{"Preview", "Run"}) {
		t.Errorf("agent exports the functions %v", functions)
	}
}
