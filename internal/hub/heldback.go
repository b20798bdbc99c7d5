package hub

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// mark is the value of a deployment's HeldBackAnnotation.
type mark string

const (
	unmarked      mark = ""
	awaitsRollout mark = "true"
	awaitsUpgrade      = mark(api.WaitUpgrade)
	// pacesRemoval keeps the deployment of a cluster that has had its turn in a removal, because the turn of others follows from it.
	pacesRemoval mark = "Removal"
)

func markOf(d *api.BundleDeployment) mark { return mark(d.Annotations[api.HeldBackAnnotation]) }

// markHeldBack notes on each deployment whether the rollout has yet to reach it. A mark goes with the grant where
// there is one, so only a cluster that has to wait costs a write, and only one however many commits it waits for.
func (p *pass) markHeldBack() {
	changed := map[string]bool{}
	for i := range p.changes {
		c := &p.changes[i]
		c.heldBack = p.holdsBack(c.cluster, c.grant)
		changed[c.cluster.Name] = true
	}
	for _, m := range p.fleet.members {
		d := p.deployed[m.Status.Namespace]
		if _, online := m.online(); d == nil || !online && !d.Spec.Grant.Remove || changed[m.Name] { // A silent cluster is Offline in any case.
			continue
		}
		if heldBack := p.holdsBack(m, d.Spec.Grant); heldBack != markOf(d) {
			p.changes = append(p.changes, change{cluster: m, existing: d, heldBack: heldBack})
		}
	}
}

// holdsBack says whether a cluster should have another version than a grant's. While that is unknown, the last answer stands.
func (p *pass) holdsBack(m member, g *api.Grant) mark {
	version, wanted := p.wanted[m.Name]
	switch d := p.deployed[m.Status.Namespace]; {
	case p.wanted == nil && d != nil:
		return markOf(d)
	case !wanted && g.Remove && p.pacing:
		return pacesRemoval
	case !wanted && !g.Remove && p.leaving.Has(m.Name):
		return awaitsRollout
	case !wanted || version == g.Version:
		return unmarked
	case p.tooOld.Has(m.Name):
		return awaitsUpgrade
	}
	return awaitsRollout
}

// withMark returns a shallow copy of a deployment that is, or is not, marked as held back.
func withMark(d *api.BundleDeployment, heldBack mark) *api.BundleDeployment {
	marked := *d
	marked.Annotations = maps.Clone(d.Annotations)
	if heldBack != unmarked {
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, api.HeldBackAnnotation, string(heldBack))
	} else {
		delete(marked.Annotations, api.HeldBackAnnotation)
	}
	return &marked
}
