package diff

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/shape"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

var neverRepaired = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"), fieldpath.MakePathOrDie("status"))

// repair returns an update to merged. If the server finds merged invalid, it looks for fields that
// git does not set and whose removal cures that, among those that the server names and their siblings.
// It knows no kind, removes no more than it must, and leaves a controller's own fields alone.
// A policy's refusal ends the search, because a field must never go to get past one.
func (c *Comparer) repair(ctx context.Context, s *subject, merged slot) (object.Write, *object.Object, error) {
	try := func(paths []fieldpath.Path) (object.Write, *object.Object, error) {
		write := c.write(s, object.Update, without(merged, s.shape, maskOf(paths...)), true)
		predicted, err := c.Server.DryRun(ctx, write)
		return write, predicted, err
	}
	write, predicted, objection := try(nil)
	if !failsValidation(objection) {
		return write, predicted, objection
	}
	if admitted := s.asAdmitted(merged); !admitted.equal(merged) {
		write := c.write(s, object.Update, admitted, true)
		if predicted, err := c.Server.DryRun(ctx, write); !refused(err) {
			return write, predicted, err
		}
	}
	named := s.named(merged, objection)
	sets := s.suspects(merged, named)
	for _, suspects := range sets {
		write, predicted, err := try(suspects)
		if failsValidation(err) {
			continue
		} else if err != nil {
			return write, nil, err
		}
		// Defaults came back by themselves. Of the rest, put back whatever is valid.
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
			} else if !failsValidation(err) {
				return write, nil, err
			}
		}
		return write, predicted, nil
	}
	// These dry runs only tell a value that has to stay from an immutable field, for which the object may be recreated.
	for _, others := range growing(s.removable(merged, fieldpath.NewSet()), named, func(namedField) int { return 0 }) {
		if slices.ContainsFunc(sets, func(set []fieldpath.Path) bool { return slices.EqualFunc(set, others, fieldpath.Path.Equals) }) {
			continue
		}
		if _, _, err := try(others); err == nil {
			return write, nil, s.inTheWay(merged, others, objection)
		} else if !refused(err) {
			return write, nil, err
		}
	}
	return write, nil, objection
}

// failsValidation reports whether err says which fields break the rules of their kind.
// An admission policy answers with another status, or with a cause that has no type.
func failsValidation(err error) bool {
	causes := kube.Causes(err)
	return apierrors.IsInvalid(err) && len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return cause.Type == "" })
}

// suspects returns the sets of fields that a repair may remove, in the order in which to try them.
func (s *subject) suspects(merged slot, named []namedField) [][]fieldpath.Path {
	controllers := s.owners.of(controller)
	controlled := func(path fieldpath.Path) bool {
		return touches(controllers, asOwned(path)) && !s.isRemnant(path) && !s.standsIn(path)
	}
	toSiblings := func(field namedField) int { return field.siblings }
	visible := slices.DeleteFunc(s.removable(merged, s.hidden), controlled)
	sets := growing(visible, named, toSiblings)
	// A change in git lands inside an ignored block too, but not at the cost of a field that a rule names.
	unnamed := slices.DeleteFunc(s.removable(merged, fieldpath.NewSet()), func(path fieldpath.Path) bool { return touches(s.hidden, path) || controlled(path) })
	if len(s.earlier) > 0 && !fieldpath.NewSet(unnamed...).Difference(fieldpath.NewSet(visible...)).Empty() {
		sets = append(sets, growing(unnamed, named, toSiblings)...)
	}
	return sets
}

// isRemnant reports whether path is a block that has left git. What a controller put inside, such as
// the caBundle of a conversion webhook, cannot keep the block alive if it is invalid without git's part.
func (s *subject) isRemnant(path fieldpath.Path) bool {
	isBlock := path[len(path)-1].FieldName != nil && s.shapeAt(path).IsStruct()
	return isBlock && slices.ContainsFunc(s.earlier, func(earlier slot) bool { return len(lookup(earlier, s.shape, path).fields()) > 0 })
}

// standsIn reports whether an edit has put path in the place of something of git's, as when a web console
// switches a probe's handler or changes a port's number. Undoing that drift has to remove it, whoever the
// editor was, unless it is a proven controller.
func (s *subject) standsIn(path fieldpath.Path) bool {
	if touches(s.owners.where(func(o owner) bool { return o.proven }), asOwned(path)) {
		return false
	}
	applied := s.earlier
	if len(applied) == 0 && slices.ContainsFunc(s.owners, func(o owner) bool { return o.manager == kube.Manager }) {
		applied = []slot{s.sent}
	}
	parent := path[:len(path)-1]
	at, live := s.shapeAt(parent), lookup(s.live, s.shape, parent)
	edited := func(was, is slot) bool {
		isZero := !hasValue(was) || was.equal(some(false)) || was.equal(some(int64(0))) // The server may omit those.
		return !isZero && (!is.present || !was.isMap() && !was.isList() && !was.equal(is))
	}
	return slices.ContainsFunc(applied, func(version slot) bool {
		git, entries := lookup(version, s.shape, parent), entriesOf(live, at)
		return slices.ContainsFunc(names(git), func(name string) bool { return edited(git.field(name), live.field(name)) }) ||
			slices.ContainsFunc(entriesOf(git, at), func(e entry) bool { return !entries.hasKey(e.key) })
	})
}

// inTheWay explains that git is valid, but not beside one of these live values, which have to stay.
// The error hides the server's status, so that it is never taken for immutability.
func (s *subject) inTheWay(merged slot, paths []fieldpath.Path, objection error) error {
	const clash = "git clashes with a live value that "
	if !fieldpath.NewSet(paths...).Difference(fieldpath.NewSet(s.removable(merged, s.hidden)...)).Empty() {
		return errors.New(clash + "diff.comparePatches keeps; remove that value, or narrow the rule: " + objection.Error())
	}
	for _, o := range s.owners {
		if o.role == controller && slices.ContainsFunc(paths, func(path fieldpath.Path) bool { return touches(o.set, asOwned(path)) }) {
			return errors.New(clash + strconv.Quote(o.manager) + " has set; remove that value by hand: " + objection.Error())
		}
	}
	return errors.New(clash + "git does not set; remove that value by hand: " + objection.Error())
}

// removable returns the outermost parts of merged that git does not set and spared does not cover.
func (s *subject) removable(merged slot, spared *fieldpath.Set) (paths []fieldpath.Path) {
	foreign(merged, s.sent, s.shape, nil, mask{below: spared.Union(neverRepaired)}, func(path fieldpath.Path, _ slot, _ *shape.Shape) bool {
		paths = append(paths, path)
		return false
	})
	return paths
}

// namedField is a field that the server objects to, as far as it exists.
type namedField struct {
	path fieldpath.Path
	// siblings is the length of the path that it shares with its siblings.
	siblings int
}

// named returns the fields that objection names. The siblings of a list entry's field include the other entries.
func (s *subject) named(merged slot, objection error) (named []namedField) {
	for _, cause := range kube.Causes(objection) {
		path, found := locate(merged, s.shape, cause.Field)
		shared := len(path)
		if found.present {
			shared--
		}
		if shared > 0 && path[shared-1].FieldName == nil {
			shared--
		}
		// An objection to the object as a whole names no field, and one to its spec names no sibling.
		named = append(named, namedField{path: path, siblings: max(shared, 1)})
	}
	return named
}

// growing returns ever larger subsets of all around the named fields. Each path shares at least reach steps with one of them.
func growing(all []fieldpath.Path, named []namedField, reach func(namedField) int) (sets [][]fieldpath.Path) {
	depth := 0
	for _, field := range named {
		depth = max(depth, len(field.path))
	}
	for up := 0; up <= depth; up++ {
		set := slices.DeleteFunc(slices.Clone(all), func(path fieldpath.Path) bool {
			return !slices.ContainsFunc(named, func(field namedField) bool {
				n := min(len(path), max(reach(field), len(field.path)-up))
				return n <= len(field.path) && path[:n].Equals(field.path[:n])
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
