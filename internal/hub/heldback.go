package hub

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/status"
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

func explanationOf(d *api.BundleDeployment) string { return d.Annotations[api.HoldbackAnnotation] }

// markHeldBack notes on each deployment whether the rollout has yet to reach it. A mark goes with the grant where
// there is one, so only a cluster that has to wait costs a write, and only one for each reason, however many commits it waits for.
func (p *pass) markHeldBack() {
	changed := map[string]bool{}
	for i := range p.changes {
		c := &p.changes[i]
		c.heldBack = p.holdsBack(c.cluster, c.grant)
		c.because = p.explainMark(c.cluster, c.grant, c.heldBack)
		changed[c.cluster.Name] = true
	}
	for _, m := range p.fleet.members {
		d := p.deployed[m.Status.Namespace]
		if _, online := m.online(); d == nil || !online && !d.Spec.Grant.Remove || changed[m.Name] { // A silent cluster is Offline in any case.
			continue
		}
		heldBack := p.holdsBack(m, d.Spec.Grant)
		if because := p.explainMark(m, d.Spec.Grant, heldBack); heldBack != markOf(d) || because != explanationOf(d) {
			p.changes = append(p.changes, change{cluster: m, existing: d, heldBack: heldBack, because: because})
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
	case !wanted || version == g.Version && p.copies.areIn(g, m.Name):
		return unmarked
	case p.tooOld.Has(m.Name):
		return awaitsUpgrade
	}
	return awaitsRollout
}

// explainMark returns the HoldbackAnnotation that goes with a mark. A new version that only waits for its turn needs none.
func (p *pass) explainMark(m member, g *api.Grant, heldBack mark) string {
	d := p.deployed[m.Status.Namespace]
	switch {
	case heldBack == unmarked || heldBack == pacesRemoval || d == nil:
		return ""
	case p.wanted == nil:
		return explanationOf(d)
	}
	holdback := p.holdback(m, g)
	if holdback == (api.Holdback{}) {
		return ""
	}
	text, _ := json.Marshal(holdback) // It is plain data.
	return string(text)
}

// holdback says why a cluster is not given what it should have. g is its grant, or nil.
// The answer is zero for a new version that only waits for its turn.
func (p *pass) holdback(m member, g *api.Grant) api.Holdback {
	if p.tooOld.Has(m.Name) {
		return api.Holdback{Reason: api.WaitUpgrade, Message: status.UpgradeMessage}
	}
	what, remove := "the change", p.leaving.Has(m.Name)
	obstacle, obstructed := p.inTheWay[m.Name]
	switch {
	case remove:
		what = "the removal"
	case g != nil && p.awaitsSync(m, g):
		what = "the sync"
	case !obstructed:
		return api.Holdback{}
	}
	if !obstructed {
		obstacle = rollout.Obstacle{Reason: api.WaitRollout, WaitsFor: "this cluster's turn in the rollout"}
	}
	return api.Holdback{Reason: obstacle.Reason, Remove: remove, Message: what + " waits for " + obstacle.WaitsFor}
}

// awaitsSync reports whether a sync has been asked for since a grant was made.
func (p *pass) awaitsSync(m member, g *api.Grant) bool {
	next := p.grantFor(m, nil)
	return next.Sync != g.Sync || next.Source.ForceSyncGeneration != g.Source.ForceSyncGeneration
}

// marked returns a shallow copy of the existing deployment, with the change's mark and its explanation.
func (c change) marked() *api.BundleDeployment {
	d := withMark(c.existing, c.heldBack)
	delete(d.Annotations, api.HoldbackAnnotation)
	if c.because != "" {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, api.HoldbackAnnotation, c.because)
	}
	return d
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
