package hub

import (
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// unknownVersion is wanted for a cluster in doubt. No grant has it, so the cluster is neither up to date nor let go.
const unknownVersion = "unknown"

const maxDoubtWarnings = 10

// recipient returns a cluster with the groups that its last grant names and that no longer exist.
// Such a group has not let the cluster go, even if others with its labels remain.
func (p *pass) recipient(m member) *grant.Recipient {
	d := p.deployed[m.Status.Namespace]
	if d == nil {
		return m.recipient
	}
	var vanished []bundle.UnsureGroup
	for _, held := range d.Spec.Grant.Cluster.Groups {
		if !p.fleet.hasGroup(held.Name) {
			vanished = append(vanished, bundle.UnsureGroup{Group: bundle.Group(held), Reason: bundle.GroupIsMissing})
		}
	}
	if vanished == nil {
		return m.recipient
	}
	around := m.recipient.Workspace
	return m.recipient.Among(grant.NewWorkspace(around.Groups, slices.Concat(around.Unsure, vanished)))
}

// isInDoubt reports whether an unknown offer holds a cluster back. One that may not even be targeted, and has
// nothing to keep, is left out: a target's missing group must not make every other cluster pending.
func (p *pass) isInDoubt(m member, offer grant.Offer) bool {
	d := p.deployed[m.Status.Namespace]
	return offer.Doubt != "" && (offer.Targeted || d != nil && !d.Spec.Grant.Remove)
}

// warnOfDoubt says why a cluster that is left out might have been targeted.
func (p *pass) warnOfDoubt(offer grant.Offer) {
	if offer.Doubt == "" || len(p.status.Warnings) >= maxDoubtWarnings {
		return
	}
	if warning := status.Text(offer.Doubt); !slices.Contains(p.status.Warnings, warning) {
		p.status.Warnings = append(p.status.Warnings, warning)
	}
}

// doubtAboutTargets says why it is unknown whether the GitRepo still targets a cluster that it did, or returns nil.
// Such a cluster is granted no new bundle, so it must not lose one that has only been renamed.
func (p *pass) doubtAboutTargets(m member, last *api.Grant) error {
	if !bundle.MatchAny(grant.Targets(last.Source, nil), grant.Cluster(last.Cluster)).Yes() {
		return nil
	}
	return bundle.MatchAny(grant.Targets(p.repo.Spec, nil), p.recipient(m).Cluster).Doubt()
}
