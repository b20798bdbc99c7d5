package diff

import (
	"context"
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// additions are the fields that a person owns and git does not set. Some are only defaults, which
// kubectl owns in whatever it creates.
type additions struct {
	paths []fieldpath.Path
	// template is the live object, cut down to paths.
	template slot
	digest   string
}

// neverAdded is bookkeeping, whoever writes it.
var neverAdded = fieldpath.NewSet(
	fieldpath.MakePathOrDie("metadata", "generateName"),
	fieldpath.MakePathOrDie("metadata", "annotations", lastApplied),
	fieldpath.MakePathOrDie("metadata", "annotations", object.OwnerAnnotation),
	fieldpath.MakePathOrDie("metadata", "labels", object.RepoLabel),
)

func (s *subject) additions() (a additions) {
	people := s.owners.of(person)
	if people.Empty() {
		return a
	}
	controllers := s.owners.of(controller)
	spared := s.hidden.Union(neverAdded)
	if !s.git.field("status").present { // git has a status only where that is data.
		spared = spared.Union(fieldpath.NewSet(fieldpath.MakePathOrDie("status")))
	}
	foreign(s.live, s.sent, s.shape, nil, mask{below: spared}, func(path fieldpath.Path, v slot, at *shape.Shape) bool {
		// Keys of labels or data are additions one by one. Anything else that a person made is one as a whole.
		whole := at.IsStruct() || !at.Merges(v.value) || path[len(path)-1].FieldName == nil || len(v.fields())+len(v.list()) == 0
		if owned := asOwned(path); whole && people.Has(owned) && !touches(controllers, owned) {
			a.paths = append(a.paths, path)
			return false
		}
		return touches(people, path)
	})
	if len(a.paths) > 0 {
		a.template = only(s.live, s.shape, maskOf(a.paths...))
		a.digest = object.Digest([]byte(encode(a.template)))
	}
	return a
}

// counted returns the additions whose clearing changes the object.
func (a additions) counted(s *subject, cleared slot) []fieldpath.Path {
	return slices.DeleteFunc(slices.Clone(a.paths), func(path fieldpath.Path) bool {
		return lookup(cleared, s.shape, path).equal(lookup(s.live, s.shape, path))
	})
}

// clear returns what the server makes of the additions' fields once they are cleared.
func (c *Comparer) clear(ctx context.Context, s *subject, a additions, base Baseline) (slot, Baseline, error) {
	if a.digest == "" {
		base.Additions, base.Cleared = "", nil
		return slot{}, base, nil
	}
	if a.digest == base.Additions {
		cleared, err := decode(base.Cleared)
		return cleared, base, err
	}
	cleared, err := c.askCleared(ctx, s, a.paths)
	if err != nil {
		return slot{}, base, err
	}
	cleared = project(cleared, a.template, s.shape)
	base.Additions, base.Cleared = a.digest, json.RawMessage(encode(cleared))
	return cleared, base, nil
}

// askCleared halves the paths whenever the server refuses. A default comes back before validation,
// so a single field that cannot be cleared is a real addition.
func (c *Comparer) askCleared(ctx context.Context, s *subject, paths []fieldpath.Path) (slot, error) {
	local := without(s.live, s.shape, maskOf(paths...))
	write := c.write(s, object.Update, local, true)
	predicted, err := c.Server.DryRun(ctx, write)
	switch {
	case err == nil:
		return some(predicted.Object), nil
	case !c.objected(ctx, write, err):
		return slot{}, err
	case len(paths) == 1:
		return local, nil
	}
	half := len(paths) / 2
	first, err := c.askCleared(ctx, s, paths[:half])
	if err != nil {
		return slot{}, err
	}
	second, err := c.askCleared(ctx, s, paths[half:])
	return overwrite(first, second, s.shape, maskOf(paths[half:]...)), err
}
