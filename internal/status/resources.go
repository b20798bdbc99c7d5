package status

import (
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

const maxResources = 100

const (
	isHealthy = "Healthy"
	isInSync  = "InSync"
	isUnknown = "Unknown"
)

// resourceOf leaves out the line, so that a comment added to a file costs no write.
func resourceOf(ref api.ObjectReference, f Finding) api.ResourceStatus {
	r := api.ResourceStatus{ObjectReference: ref, File: f.Source, Health: isHealthy, Drift: isInSync}
	if i := strings.LastIndexByte(r.File, ':'); i >= 0 && strings.Trim(r.File[i+1:], "0123456789") == "" {
		r.File = r.File[:i]
	}
	switch {
	case f.Err != nil:
		r.Health = isUnknown
	case f.Health.Error:
		r.Health = "Failed"
	case f.Health.Transitioning:
		r.Health = "Progressing"
	case f.Live == nil || f.Missing:
		r.Health = ""
	}
	switch {
	case f.Err != nil:
		r.Drift = isUnknown
	case f.Missing:
		r.Drift = "Missing"
	case f.Modified():
		r.Drift = string(api.Modified)
	}
	return r
}

// boundResources puts first the objects that need attention. resourceCounts tells how many there are in all.
func boundResources(resources *[]api.ResourceStatus) {
	rank := func(r api.ResourceStatus) int {
		if r.Drift == isInSync && (r.Health == isHealthy || r.Health == "") {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(*resources, func(a, b api.ResourceStatus) int { return rank(a) - rank(b) })
	bound(resources, maxResources)
}
