package diff

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// keepFilled takes the live value for each field that git leaves empty, that the cluster has filled
// since, and that the server lets nobody empty again, such as a claim's volumeName or a Pod's
// nodeName. An empty value there can only mean "fill this in". The server is asked which those are.
func (c *Comparer) keepFilled(ctx context.Context, s *subject) {
	kept := s.filled()
	invalidWith := func(paths []fieldpath.Path) bool {
		trial := *s
		trial.sent = overwrite(s.sent, s.live, s.shape, maskOf(paths...))
		_, err := c.Server.DryRun(ctx, c.plainWrite(&trial, false))
		return failsValidation(err) // Any other failure shows in the dry run that follows.
	}
	if len(kept) == 0 || !invalidWith(nil) || invalidWith(kept) {
		return
	}
	if failsValidation(c.checkReplacement(ctx, s, nil)) {
		return // A new object could not have the empty value either, so git is invalid.
	}
	for _, path := range slices.Clone(kept) {
		if fewer := slices.DeleteFunc(slices.Clone(kept), path.Equals); len(fewer) > 0 && !invalidWith(fewer) {
			kept = fewer
		}
	}
	s.git = overwrite(s.git, s.live, s.shape, maskOf(kept...))
	s.keepsFilled = true
	s.applyRules()
}

// filled returns the fields that are empty in git and were not set there before, and to which
// somebody other than a person has given a value.
func (s *subject) filled() []fieldpath.Path {
	paths := slices.DeleteFunc(emptyFields(s.sent, s.shape, nil), func(path fieldpath.Path) bool {
		isSet := func(obj slot) bool { return hasValue(lookup(obj, s.shape, path)) }
		return !isSet(s.live) || slices.ContainsFunc(s.earlier, isSet) || touches(s.owners.of(person), asOwned(path))
	})
	if len(paths) == 0 {
		return nil
	}
	meant := s.meantWhenEmpty()
	return slices.DeleteFunc(paths, func(path fieldpath.Path) bool { return lookup(meant, s.shape, path).present })
}

// meantWhenEmpty returns what Kubernetes' own type keeps of git. An empty value that it keeps says
// something, as storageClassName: "" does. It is absent for any other kind.
func (s *subject) meantWhenEmpty() slot {
	typed, err := scheme.Scheme.New(s.ref.GVK())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(s.sent.fields(), typed) != nil {
		return slot{}
	}
	kept, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // It was just converted from this form.
	return some(kept)
}

// emptyFields returns the paths of the empty values that an apply would put in place of the live ones.
func emptyFields(v slot, s *shape.Shape, path fieldpath.Path) (paths []fieldpath.Path) {
	if !s.Merges(v.value) {
		if v.value != nil && !hasValue(v) {
			return []fieldpath.Path{path}
		}
		return nil
	}
	for _, name := range names(v) {
		paths = append(paths, emptyFields(v.field(name), s.Field(name), extend(path, fieldStep(name)))...)
	}
	for _, e := range entriesOf(v, s) {
		paths = append(paths, emptyFields(some(e.value), s.Elem(), extend(path, e.step))...)
	}
	return paths
}
