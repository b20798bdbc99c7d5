package core

import (
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// NeedsNamespace reports whether a plan has to create the release namespace if that is missing.
func NeedsNamespace(r *record.Record, p Plan) bool {
	ref := object.NamespaceRef(r.Options.Namespace)
	inGit := slices.ContainsFunc(p.Objects, func(d record.Desired) bool { return d.Ref == ref })
	hasContent := len(p.Objects) > 0 || r.Operation != nil || p.Purpose == Correct
	return r.Options.CreateNamespace && p.Purpose != Decorate && hasContent && !inGit
}

// Decoration leads from the labels and annotations that a bundle may have set on its namespace to those in its options.
type Decoration struct {
	Before, Wanted record.Decoration
	Due            bool
	// Shared holds the keys that stay because other bundles set them too.
	Shared record.Decoration
	// Restored, if set, has the keys to put back on a namespace that somebody has edited. Nothing else is Due then.
	Restored *object.Object
}

// DecorationOf returns what a record's options ask of its namespace.
func DecorationOf(r *record.Record) Decoration {
	o := &r.Options
	d := Decoration{Wanted: record.Decoration{Namespace: o.Namespace, Labels: o.NamespaceLabels, Annotations: o.NamespaceAnnotations}}
	if r.Decorated.Namespace == o.Namespace {
		d.Before = r.Decorated
	}
	d.Due = d.Before.Attempted || !maps.Equal(d.Before.Labels, d.Wanted.Labels) || !maps.Equal(d.Before.Annotations, d.Wanted.Annotations)
	return d
}

// sharedDecoration returns what other bundles set on the release namespace, if this one is about to change its own part.
func sharedDecoration(s *State) (shared record.Decoration) {
	if !DecorationOf(&s.Record).Due {
		return shared
	}
	for peer := range s.Facts.Coordinator.peers("") {
		if peer.Owner != s.Facts.Self && peer.decoration.Namespace == s.Record.Options.Namespace {
			shared.Labels = merged(shared.Labels, peer.decoration.Labels)
			shared.Annotations = merged(shared.Annotations, peer.decoration.Annotations)
		}
	}
	return shared
}

// Decorated returns the release namespace with only the labels and annotations that the bundle has set
// on it, and answers for. It returns nil if there are none, or if a change to them is under way.
func Decorated(s *State) *object.Object {
	set := DecorationOf(&s.Record).Before
	if set.Attempted || len(set.Labels)+len(set.Annotations) == 0 || s.Assignment.Goal == Remove || uninstalled(&s.Record) {
		return nil
	}
	namespace := object.NamespaceRef(set.Namespace).Empty()
	if len(set.Labels) > 0 {
		namespace.SetLabels(set.Labels)
	}
	if len(set.Annotations) > 0 {
		namespace.SetAnnotations(set.Annotations)
	}
	return namespace
}

// RestoresDecoration reports whether a plan undoes edits to what Decorated returns. Each apply does, as it does for the bundle's objects.
func RestoresDecoration(s *State, purpose Purpose) bool {
	namespace := Decorated(s)
	if namespace == nil {
		return false
	}
	return purpose == Objects || purpose == Return || purpose == Correct && slices.Contains(s.Facts.Drifted, object.RefOf(namespace).ID())
}

// Of returns a namespace as it should be, or nil if it is so already. It removes only keys that the
// bundle set itself, because other bundles and controllers share the namespace.
func (d Decoration) Of(namespace *object.Object) *object.Object {
	labels := redecorate(namespace.GetLabels(), d.Before.Labels, d.Wanted.Labels, d.Shared.Labels)
	annotations := redecorate(namespace.GetAnnotations(), d.Before.Annotations, d.Wanted.Annotations, d.Shared.Annotations)
	if d.Restored != nil {
		labels = merged(namespace.GetLabels(), d.Restored.GetLabels())
		annotations = merged(namespace.GetAnnotations(), d.Restored.GetAnnotations())
	}
	if maps.Equal(labels, namespace.GetLabels()) && maps.Equal(annotations, namespace.GetAnnotations()) {
		return nil
	}
	decorated := namespace.DeepCopy()
	decorated.SetLabels(labels)
	decorated.SetAnnotations(annotations)
	return decorated
}

// attempt holds the keys of both versions, so that a later commit can remove either after a crash.
func (d Decoration) attempt() record.Decoration {
	return record.Decoration{
		Namespace: d.Wanted.Namespace, Attempted: true,
		Labels: merged(d.Before.Labels, d.Wanted.Labels), Annotations: merged(d.Before.Annotations, d.Wanted.Annotations),
	}
}

func redecorate(live, before, wanted, shared map[string]string) map[string]string {
	result := merged(live, nil)
	for key := range before {
		if _, stays := shared[key]; !stays {
			delete(result, key)
		}
	}
	maps.Copy(result, wanted)
	return result
}
