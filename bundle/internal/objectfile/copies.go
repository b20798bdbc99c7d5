package objectfile

import (
	"reflect"
	"slices"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// DropCopies removes each object that equals an earlier one in every field, with a warning.
func (s *Set) DropCopies() {
	first := make(map[[4]string]manifest.Object, len(s.Objects))
	s.Objects = slices.DeleteFunc(s.Objects, func(o manifest.Object) bool {
		id := [4]string{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
		original, seen := first[id]
		if !seen {
			first[id] = o
		}
		if !seen || !reflect.DeepEqual(original.Object, o.Object) {
			return false
		}
		s.Warnings = append(s.Warnings, yamlfile.Errorf(o.File, o.Line, "%s %s: it is also defined at %s, with the same content; keep one", o.GetKind(), o.GetName(), original.Position()))
		return true
	})
}
