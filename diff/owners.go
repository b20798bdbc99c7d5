package diff

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// People lists, as glob patterns, the field managers that stand for a person. Nil means DefaultPeople.
type People []string

// DefaultPeople matches every kubectl command.
var DefaultPeople = People{"kubectl*"}

type role int

const (
	// controller is whoever has no other role. That includes a person at a tool which People does not name.
	controller role = iota
	person
	earlierTool
	ourApply
)

const restarter = "kubectl-rollout"

var earlierTools = []string{"helm", "fleetagent", "before-first-apply", kube.Manager}

func (p People) roleOf(manager, operation, subresource string) role {
	switch {
	case manager == kube.Manager && operation == "Apply":
		return ourApply
	case slices.Contains(earlierTools, manager):
		return earlierTool
	case manager == restarter || subresource == "scale":
		return controller // Restarting and scaling are operations, not edits.
	}
	if p == nil {
		p = DefaultPeople
	}
	for _, pattern := range p {
		if matched, _ := path.Match(pattern, manager); matched { // A malformed pattern matches nothing.
			return person
		}
	}
	return controller
}

// owner is one entry of metadata.managedFields.
type owner struct {
	manager string
	role    role
	// scaler is set for a controller's write to the scale subresource.
	scaler bool
	// proven is set for a controller that has shown itself to be one. Any other may be a person after all.
	proven bool
	time   time.Time
	set    *fieldpath.Set
}

// provesController reports whether a write shows that its manager is no editor such as a web console. Those
// update the main resource and nothing else. A controller declares its fields with a server-side apply,
// uses a subresource, reports the object's status, or says in its name what it is.
func provesController(write metav1.ManagedFieldsEntry, all []metav1.ManagedFieldsEntry) bool {
	if write.Operation == metav1.ManagedFieldsOperationApply || write.Subresource != "" || write.Manager == restarter {
		return true
	}
	reportsStatus := func(other metav1.ManagedFieldsEntry) bool {
		return other.Manager == write.Manager && other.Subresource == "status"
	}
	isTitle := func(word string) bool { return word == "controller" || word == "operator" || word == "manager" }
	return slices.ContainsFunc(all, reportsStatus) || slices.ContainsFunc(strings.Split(write.Manager, "-"), isTitle)
}

type owners []owner

func ownersOf(obj *object.Object, people People) (owners, error) {
	var result owners
	all := obj.GetManagedFields()
	for _, managed := range all {
		if managed.FieldsV1 == nil || managed.Subresource == "status" {
			continue
		}
		o := owner{manager: managed.Manager, set: fieldpath.NewSet(), role: people.roleOf(managed.Manager, string(managed.Operation), managed.Subresource)}
		o.scaler = managed.Subresource == "scale" && people.roleOf(managed.Manager, string(managed.Operation), "") == controller
		o.proven = o.role == controller && provesController(managed, all)
		text, err := managed.FieldsV1.MarshalJSON()
		if err == nil {
			err = o.set.FromJSON(bytes.NewReader(text))
		}
		if err != nil {
			return nil, fmt.Errorf("reading the managedFields of %q: %w", managed.Manager, err)
		}
		if managed.Time != nil {
			o.time = managed.Time.Time
		}
		result = append(result, o)
	}
	return result, nil
}

func (os owners) where(keep func(owner) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, o := range os {
		if keep(o) {
			set = set.Union(o.set)
		}
	}
	return set
}

func (os owners) of(r role) *fieldpath.Set {
	return os.where(func(o owner) bool { return o.role == r })
}

// overwritten returns the fields to which an earlier commit gave a value, and which somebody has changed who has no
// claim to them. Such a change is drift while git sets the field, and so leaves with it. A claim is being a proven
// controller, being excused by a rule, or having filled in what git left empty. What such a writer has put
// inside a struct leaves with the struct, as a person's additions do.
func (s *subject) overwritten() *fieldpath.Set {
	edits := fieldpath.NewSet()
	if len(s.earlier) == 0 {
		return edits
	}
	claimed := s.owners.where(func(o owner) bool { return o.proven })
	for _, r := range s.rules {
		if r.Selects(TargetOf(s.ref)) {
			claimed = claimed.Union(s.writtenBy(r))
		}
	}
	s.owners.of(controller).Difference(claimed).RecursiveDifference(s.hidden).Iterate(func(path fieldpath.Path) {
		if s.hadValue(path) || s.inWithdrawnStruct(path) {
			edits.Insert(path.Copy())
		}
	})
	return edits
}

// hadValue reports whether an earlier commit gave the field a value.
func (s *subject) hadValue(path fieldpath.Path) bool {
	return slices.ContainsFunc(s.earlier, func(earlier slot) bool { return hasValue(lookup(earlier, s.shape, path)) })
}

// inWithdrawnStruct reports whether the field is part of a struct, such as a probe, that has left git.
func (s *subject) inWithdrawnStruct(path fieldpath.Path) bool {
	at := s.shape
	for i, step := range path {
		if step.FieldName == nil {
			at = at.Elem()
			continue
		}
		at = at.Field(*step.FieldName)
		if outer := path[:i+1]; at.IsStruct() && !lookup(s.sent, s.shape, outer).present && s.hadValue(outer) {
			return true
		}
	}
	return false
}

func hasValue(v slot) bool {
	if v.isMap() || v.isList() {
		return len(v.fields())+len(v.list()) > 0
	}
	return v.present && v.value != ""
}

// asOwned spells a path as managedFields does, where all entries that repeat a key are one.
func asOwned(path fieldpath.Path) fieldpath.Path {
	path = slices.Clone(path)
	for i, step := range path {
		if step.Key != nil && len(*step.Key) > 0 && (*step.Key)[0].Name == occurrence {
			path[i].Key = new((*step.Key)[1:])
		}
	}
	return path
}

// touches reports whether set holds path or anything below it.
func touches(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, step := range path {
		var ok bool
		if set, ok = set.Children.Get(step); !ok {
			return false
		}
	}
	return !set.Empty()
}

// writer returns whoever else last wrote at or below path. Nobody owns a field that was deleted.
func (os owners) writer(path fieldpath.Path) (last owner) {
	for _, o := range os {
		if o.manager != kube.Manager && touches(o.set, asOwned(path)) && (last.manager == "" || o.time.After(last.time)) {
			last = o
		}
	}
	return last
}
