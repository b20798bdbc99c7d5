package diff

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

// roundTripped returns the annotations in which git's API version holds what an earlier commit set
// in a richer one. An apply leaves them in place, although git has dropped those fields. Among
// Kubernetes' own kinds, only the autoscaler of autoscaling/v1 has them.
func (s *subject) roundTripped(earlier slot) (paths []fieldpath.Path) {
	if s.ref.APIVersion != "autoscaling/v1" {
		return nil
	}
	for _, name := range []string{"metrics", "behavior"} {
		annotation := fieldpath.MakePathOrDie("metadata", "annotations", "autoscaling.alpha.kubernetes.io/"+name)
		if earlier.field("spec").field(name).present && !lookup(s.sent, s.shape, annotation).present {
			paths = append(paths, annotation)
		}
	}
	return paths
}
