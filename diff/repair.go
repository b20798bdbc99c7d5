package diff

import (
	"context"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/shape"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

var neverRepaired = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"), fieldpath.MakePathOrDie("status"))

// repair returns an update to merged. If the server finds merged invalid, it looks for fields that
// git does not set and whose removal cures that: first at the fields that the server names, then
// ever further around them. It knows no kind, and removes no more than it must.
func (c *Comparer) repair(ctx context.Context, s *subject, merged slot) (object.Write, *object.Object, error) {
	try := func(paths []fieldpath.Path) (object.Write, *object.Object, error) {
		write := c.write(s, object.Update, without(merged, s.shape, maskOf(paths...)), true)
		predicted, err := c.Server.DryRun(ctx, write)
		return write, predicted, err
	}
	write, predicted, objection := try(nil)
	if !apierrors.IsInvalid(objection) {
		return write, predicted, objection
	}
	visible, everything := s.removable(merged, s.hidden), s.removable(merged, fieldpath.NewSet())
	sets := s.suspects(merged, visible, objection)
	// A change in git lands inside an ignored block too, but not at the cost of a field that a rule names.
	unnamed := slices.DeleteFunc(slices.Clone(everything), func(path fieldpath.Path) bool { return touches(s.hidden, path) })
	if len(s.earlier) > 0 && !fieldpath.NewSet(unnamed...).Difference(fieldpath.NewSet(visible...)).Empty() {
		sets = append(sets, s.suspects(merged, unnamed, objection)...)
	}
	for _, suspects := range sets {
		write, predicted, err := try(suspects)
		if refused(err) {
			continue
		} else if err != nil {
			return write, nil, err
		}
		// Defaults came back by themselves. Of the rest, put back whatever the server can live with.
		lost := slices.DeleteFunc(slices.Clone(suspects), func(path fieldpath.Path) bool {
			return lookup(some(predicted.Object), s.shape, path).equal(lookup(merged, s.shape, path))
		})
		if len(lost) == 1 {
			lost = nil
		}
		for _, path := range lost {
			fewer := slices.DeleteFunc(slices.Clone(suspects), path.Equals)
			if w, p, err := try(fewer); err == nil {
				suspects, write, predicted = fewer, w, p
			} else if !refused(err) {
				return write, nil, err
			}
		}
		return write, predicted, nil
	}
	if !slices.EqualFunc(visible, everything, fieldpath.Path.Equals) {
		for _, suspects := range s.suspects(merged, everything, objection) {
			if _, _, err := try(suspects); err == nil {
				return write, nil, &ignoredInTheWayError{objection.Error()}
			} else if !refused(err) {
				return write, nil, err
			}
		}
	}
	return write, nil, objection
}

// ignoredInTheWayError means that git is valid, but not beside a live value that a rule keeps.
// It hides the server's status, so that it is never taken for immutability.
type ignoredInTheWayError struct{ objection string }

func (e *ignoredInTheWayError) Error() string {
	return "git clashes with a live value that diff.comparePatches keeps; remove that value, or narrow the rule: " + e.objection
}

// removable returns the outermost parts of merged that git does not set and spared does not cover.
func (s *subject) removable(merged slot, spared *fieldpath.Set) (paths []fieldpath.Path) {
	foreign(merged, s.sent, s.shape, nil, mask{below: spared.Union(neverRepaired)}, func(path fieldpath.Path, _ slot, _ *shape.Shape) bool {
		paths = append(paths, path)
		return false
	})
	return paths
}

// suspects returns growing subsets of all, around the fields that objection names.
func (s *subject) suspects(merged slot, all []fieldpath.Path, objection error) (sets [][]fieldpath.Path) {
	var named []fieldpath.Path
	depth := 0
	for _, cause := range kube.Causes(objection) {
		path, _ := locate(merged, s.shape, cause.Field)
		named, depth = append(named, path), max(depth, len(path))
	}
	for up := 0; up <= depth; up++ {
		set := slices.DeleteFunc(slices.Clone(all), func(path fieldpath.Path) bool {
			return !slices.ContainsFunc(named, func(cause fieldpath.Path) bool {
				n := min(len(path), max(0, len(cause)-up))
				return path[:n].Equals(cause[:n])
			})
		})
		if len(set) > 0 && (len(sets) == 0 || len(set) > len(sets[len(sets)-1])) {
			sets = append(sets, set)
		}
	}
	return sets
}

// locate follows a field as validation errors spell it, "spec.ports[1].name", as far as it exists.
func locate(v slot, s *shape.Shape, field string) (path fieldpath.Path, found slot) {
	for _, part := range strings.FieldsFunc(field, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		if i, err := strconv.Atoi(part); err == nil && i >= 0 && i < len(v.list()) {
			e := entriesOf(v, s)[i]
			path, v, s = extend(path, e.step), some(e.value), s.Elem()
		} else if v.field(part).present {
			path, v, s = extend(path, fieldStep(part)), v.field(part), s.Field(part)
		} else {
			return path, slot{}
		}
	}
	return path, v
}
