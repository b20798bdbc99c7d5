package request

import (
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// IsGood reports whether a rollback may return to a revision without being told to.
func IsGood(r api.Revision) bool { return r.Good && r.Failure == "" && r.Rejected == nil }

// Rollbacks returns the rollbacks by hand that undo a commit of a bundle. That of all clusters comes first.
func Rollbacks(b *api.Bundle, from string) []api.ActionRequest {
	var found []api.ActionRequest
	if back := b.Spec.Rollback; back != nil && back.From == from && back.To != from {
		r, _ := Find(b, api.ActionRollback, "")
		r.Action, r.Rollback = api.ActionRollback, back
		found = append(found, r)
	}
	for _, r := range b.Spec.Requests {
		if back := r.Rollback; r.Action == api.ActionRollback && r.Cluster != "" && back != nil && back.From == from && back.To != from {
			found = append(found, r)
		}
	}
	return found
}

// LastResync returns the way back from a sync of the newest revision, or nil.
func LastResync(history []api.Revision) *api.Resync {
	if len(history) == 0 || history[0].Pinning == nil {
		return nil
	}
	return history[0].Pinning.Resync
}

// UndoesSync reports whether the newest revision is to have the pins from before its last sync, by hand or automatically.
func UndoesSync(asked *api.Rollback, history []api.Revision) bool {
	resync := LastResync(history)
	if resync == nil {
		return false
	}
	commit := history[0].Commit
	return resync.Failure != "" || asked != nil && *asked == api.Rollback{From: commit, To: commit, Syncs: resync.Syncs}
}

// syncRollback describes the rollback of a sync that is in force, unless one of the commit takes its place.
func syncRollback(b *api.Bundle) (r api.ActionRequest, automatic, found bool) {
	history, asked := b.Status.History, b.Spec.Rollback
	if !UndoesSync(asked, history) || asked != nil && asked.From == b.Status.Commit && asked.To != asked.From {
		return r, false, false
	}
	resync := LastResync(history)
	if r.Reason = resync.Failure; r.Reason == "" {
		r, _ = Find(b, api.ActionRollback, "")
	}
	r.Action, r.Rollback = api.ActionRollback, &api.Rollback{From: b.Status.Commit, To: b.Status.Commit, Syncs: resync.Syncs}
	return r, resync.Failure != "", true
}

// IsRolledBackOn reports whether a rollback of just that cluster is in force.
func IsRolledBackOn(b *api.Bundle, cluster string) bool {
	return slices.ContainsFunc(Rollbacks(b, b.Status.Commit), func(r api.ActionRequest) bool { return r.Cluster == cluster })
}

// automaticRollback describes the rollback that autoRollback has made, unless spec.rollback takes its place.
func automaticRollback(b *api.Bundle) (r api.ActionRequest, found bool) {
	history := b.Status.History
	good := slices.IndexFunc(history, IsGood)
	if good < 1 || history[0].Failure == "" || b.Spec.Rollback != nil && b.Spec.Rollback.From == b.Status.Commit {
		return r, false
	}
	r = api.ActionRequest{Action: api.ActionRollback, Rollback: &api.Rollback{From: history[0].Commit, To: history[good].Commit}}
	r.Reason = history[0].Failure
	if at := history[0].FailedAt; at != nil {
		r.At = *at
	}
	return r, true
}

// MarkRejected marks the revisions of a bundle's history that were rolled back by hand. A rollback of the newest
// can still be undone, so that mark follows the spec, and the revisions that it skips are marked once a commit has ended it.
func MarkRejected(b *api.Bundle, history []api.Revision) {
	for i := range history {
		if i == 0 {
			history[0].Rejected = nil
		}
		for _, r := range Rollbacks(b, history[i].Commit) {
			undone := history[:1]
			if i > 0 {
				undone = Undone(history[i:], r.Rollback.To)
			}
			for j := range undone {
				if undone[j].Rejected == nil {
					undone[j].Rejected = r.Request.DeepCopy()
				}
			}
		}
	}
}

// Undone returns the revisions that a rollback from the first of a history to a commit takes back.
func Undone(history []api.Revision, to string) []api.Revision {
	return history[:max(1, slices.IndexFunc(history, func(r api.Revision) bool { return r.Commit == to }))]
}

// LastGood returns the revision to which a rollback by hand returns by default, on one cluster or, if that is empty, on all.
// It is never one that a rollback has taken back, even if the hub has yet to mark that.
func LastGood(b *api.Bundle, cluster string) (api.Revision, bool) {
	history := slices.Clone(b.Status.History)
	if len(history) == 0 {
		return api.Revision{}, false
	}
	MarkRejected(b, history)
	undone := 1
	for _, r := range Rollbacks(b, history[0].Commit) {
		if cluster == "" || r.Cluster == "" || r.Cluster == cluster {
			undone = max(undone, len(Undone(history, r.Rollback.To)))
		}
	}
	if i := slices.IndexFunc(history[undone:], IsGood); i >= 0 {
		return history[undone+i], true
	}
	return api.Revision{}, false
}

// Syncs returns what a cluster's grant adds to the GitRepo's forceSyncGeneration.
func Syncs(repo *api.GitRepo, b *api.Bundle, cluster string) int64 {
	ofRepo, _ := Find(repo, api.ActionSync, cluster)
	ofBundle, _ := Find(b, api.ActionSync, cluster)
	return b.Spec.ForceSyncGeneration + ofRepo.Count + ofBundle.Count
}
