package diff

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// asAdmitted returns merged with the live value wherever that is admission's version of git's: git
// has not changed the field, and nobody but Plumbline has written it. Admission may act only on a
// create, as when a RuntimeClass adds to a Pod's nodeSelector. Sending git's value again would then
// change a field that may be immutable.
func (s *subject) asAdmitted(merged slot) slot {
	others := s.owners.where(func(o owner) bool { return o.manager != kube.Manager })
	admitted := fieldpath.NewSet()
	s.owners.where(func(o owner) bool { return o.manager == kube.Manager }).Leaves().Iterate(func(path fieldpath.Path) {
		git, live := lookup(s.git, s.shape, path), lookup(s.live, s.shape, path)
		changed := slices.ContainsFunc(s.earlier, func(earlier slot) bool { return !lookup(earlier, s.shape, path).equal(git) })
		wasApplied := len(s.earlier) > 0 && !changed || lookup(s.served, s.shape, path).equal(live)
		if git.present && live.present && !s.shapeAt(path).Merges(live.value) && wasApplied && !touches(others, path) {
			admitted.Insert(path.Copy())
		}
	})
	return overwrite(merged, s.live, s.shape, mask{below: admitted})
}
