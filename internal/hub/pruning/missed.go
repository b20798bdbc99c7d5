package pruning

import (
	"slices"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// LastMissed returns when the hub saw the newest revision of a bundle that came and went without a grant
// to a cluster, or zero. d is nil if the cluster has never had the bundle.
func LastMissed(d *api.BundleDeployment, history []api.Revision) (seen time.Time) {
	if len(history) > 1 && (d == nil || d.Spec.Grant.Issued.Before(&history[1].Seen)) {
		return history[1].Seen.Time
	}
	if d != nil {
		seen, _ = time.Parse(time.RFC3339Nano, d.Annotations[api.MissedAnnotation]) // It is absent if none was missed.
	}
	return seen
}

// mayHaveHadUnseenObjects reports whether a bundle changed with or after an undone revision of another, and
// the cluster did not have it as it was just before. An object that is new to the cluster may then only have moved.
func (b Peer) mayHaveHadUnseenObjects(undone api.Revision) bool {
	if b.Deployment == nil {
		return b.Offer.Content != ""
	}
	before := slices.IndexFunc(b.History, func(r api.Revision) bool { return r.Seen.Before(&undone.Seen) })
	switch missed := LastMissed(b.Deployment, b.History); {
	case before == 0:
		return false
	case before < 0:
		return !missed.IsZero()
	default:
		return !missed.Before(b.History[before].Seen.Time)
	}
}

// RevisionsAfter returns the start of a history: the revisions that the hub saw after some time.
func RevisionsAfter(history []api.Revision, seen time.Time) []api.Revision {
	if end := slices.IndexFunc(history, func(r api.Revision) bool { return !r.Seen.After(seen) }); end >= 0 {
		return history[:end]
	}
	return history
}
