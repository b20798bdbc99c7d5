package hub

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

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
		if _, online := m.online(); d == nil || !online || changed[m.Name] { // A silent cluster is Offline in any case.
			continue
		}
		if heldBack := p.holdsBack(m, d.Spec.Grant); heldBack != status.IsHeldBack(d) {
			p.changes = append(p.changes, change{cluster: m, existing: d, heldBack: heldBack})
		}
	}
}

// holdsBack reports whether a cluster should have another version than a grant's. While that is unknown, the last answer stands.
func (p *pass) holdsBack(m member, g *api.Grant) bool {
	if p.wanted == nil {
		d := p.deployed[m.Status.Namespace]
		return d != nil && status.IsHeldBack(d)
	}
	version, wanted := p.wanted[m.Name]
	return wanted && version != g.Version
}

// withMark returns a shallow copy of a deployment that is, or is not, marked as held back.
func withMark(d *api.BundleDeployment, heldBack bool) *api.BundleDeployment {
	marked := *d
	marked.Annotations = maps.Clone(d.Annotations)
	if heldBack {
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, api.HeldBackAnnotation, "true")
	} else {
		delete(marked.Annotations, api.HeldBackAnnotation)
	}
	return &marked
}
