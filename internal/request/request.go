// Package request reads and edits spec.requests of GitRepos, Bundles and Clusters: who asked for a pause,
// a sync or a rollback, on which cluster, and until when. It sends nothing, and has no clock.
package request

import (
	"bytes"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Manager is the field manager that writes a request together with the field that it describes.
// Once that field has another manager, somebody has edited it directly, and the request no longer describes it.
const Manager = "plumbline-request"

// spec points to the fields that requests are about. What a kind lacks is zero.
type spec struct {
	kind     string
	requests *[]api.ActionRequest
	paused   *bool
	syncs    int64
	rollback *api.Rollback
}

func specOf(o metav1.Object) spec {
	switch o := o.(type) {
	case *api.GitRepo:
		return spec{kind: "GitRepo", requests: &o.Spec.Requests, paused: &o.Spec.Paused, syncs: o.Spec.ForceSyncGeneration}
	case *api.Bundle:
		return spec{kind: "Bundle", requests: &o.Spec.Requests, paused: &o.Spec.Paused, syncs: o.Spec.ForceSyncGeneration, rollback: o.Spec.Rollback}
	case *api.Cluster:
		return spec{kind: "Cluster", requests: &o.Spec.Requests, paused: &o.Spec.Paused}
	}
	return spec{requests: new([]api.ActionRequest), paused: new(bool)}
}

// Any reports whether an object lists a request, outdated or not.
func Any(o metav1.Object) bool { return len(*specOf(o).requests) > 0 }

// All returns an object's requests, without those that a direct edit has outdated.
func All(o metav1.Object) []api.ActionRequest {
	return slices.DeleteFunc(slices.Clone(*specOf(o).requests), func(r api.ActionRequest) bool { return outdated(o, r) })
}

// Find returns the request for an action on one cluster, or with an empty cluster on all. It is zero if there is none.
func Find(o metav1.Object, action api.Action, cluster string) (api.ActionRequest, bool) {
	for _, r := range *specOf(o).requests {
		if r.Action == action && r.Cluster == cluster && !outdated(o, r) {
			return r, true
		}
	}
	return api.ActionRequest{}, false
}

func outdated(o metav1.Object, r api.ActionRequest) bool {
	if r.Cluster != "" {
		return false
	}
	s := specOf(o)
	switch r.Action {
	case api.ActionPause:
		return !*s.paused || !Manages(o, "paused")
	case api.ActionResume:
		return *s.paused
	case api.ActionSync:
		return r.Count != s.syncs
	case api.ActionRollback:
		return s.rollback == nil || r.Rollback == nil || *r.Rollback != *s.rollback || !Manages(o, "rollback", "from") && !Manages(o, "rollback", "to")
	case api.ActionUndoRollback:
		return s.rollback != nil
	default:
		return false
	}
}

// Manages reports whether Manager has set a field of the spec. Without managedFields the answer is yes,
// so a cache calls DropOutdated before it strips them.
func Manages(o metav1.Object, field ...any) bool {
	path := fieldpath.MakePathOrDie(append([]any{"spec"}, field...)...)
	entries := o.GetManagedFields()
	return len(entries) == 0 || slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		var set fieldpath.Set
		return e.Manager == Manager && e.FieldsV1 != nil && set.FromJSON(bytes.NewReader(e.FieldsV1.GetRawBytes())) == nil && set.Has(path)
	})
}

// DropOutdated removes the requests that a direct edit has outdated.
func DropOutdated(o metav1.Object) { *specOf(o).requests = All(o) }

var opposites = map[api.Action]api.Action{
	api.ActionPause: api.ActionResume, api.ActionResume: api.ActionPause,
	api.ActionRollback: api.ActionUndoRollback, api.ActionUndoRollback: api.ActionRollback,
}

// Put adds a request in place of the last one for the same cluster and the same action or its opposite.
// A full list loses the oldest request that has no effect. Put reports false if there is no such request.
func Put(o metav1.Object, r api.ActionRequest) bool {
	Remove(o, func(old api.ActionRequest) bool {
		return old.Cluster == r.Cluster && (old.Action == r.Action || old.Action == opposites[r.Action])
	})
	list := specOf(o).requests
	if len(*list) >= api.MaxRequests {
		i := slices.IndexFunc(*list, func(old api.ActionRequest) bool {
			return old.Action == api.ActionResume || old.Action == api.ActionUndoRollback
		})
		if i < 0 {
			return false
		}
		*list = slices.Delete(*list, i, i+1)
	}
	*list = append(*list, r)
	return true
}

// Remove removes the requests that match.
func Remove(o metav1.Object, match func(api.ActionRequest) bool) {
	list := specOf(o).requests
	*list = slices.DeleteFunc(slices.Clone(*list), match)
}

// Paused reports whether an object is paused as a whole, or on the cluster if one is given.
func Paused(o metav1.Object, cluster string) bool {
	if *specOf(o).paused || cluster == "" {
		return *specOf(o).paused
	}
	_, found := Find(o, api.ActionPause, cluster)
	return found
}

// SetPaused sets spec.paused.
func SetPaused(o metav1.Object, paused bool) { *specOf(o).paused = paused }

// Expire ends the pauses whose time is up, and removes outdated requests. It reports whether that
// changed the object, and when the next pause ends, which is zero for never.
func Expire(o metav1.Object, now time.Time) (changed bool, next time.Time) {
	s := specOf(o)
	var kept []api.ActionRequest
	for _, r := range All(o) {
		switch {
		case r.Action != api.ActionPause || r.Until == nil:
		case !now.Before(r.Until.Time):
			*s.paused = *s.paused && r.Cluster != ""
			continue
		case next.IsZero() || r.Until.Time.Before(next):
			next = r.Until.Time
		}
		kept = append(kept, r)
	}
	changed = len(kept) != len(*s.requests)
	*s.requests = kept
	return changed, next
}
