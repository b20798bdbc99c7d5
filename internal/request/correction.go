package request

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

const (
	// CorrectionLife is how long a correction may take to reach its agent. It leaves room for clocks that differ.
	CorrectionLife = time.Hour
	// MaxCorrections is how many corrections an object lists, and how many an agent considers.
	MaxCorrections = 8
	// MaxEdits bounds the digests in an object's corrections.
	MaxEdits = 4000
)

// IsCorrection reports whether a request is a complete correction.
func IsCorrection(r api.ActionRequest) bool {
	return r.Action == api.ActionCorrect && r.Correction != nil
}

// IsExpired reports whether a correction is too old to be carried out.
func IsExpired(r api.ActionRequest, now time.Time) bool { return now.After(r.At.Add(CorrectionLife)) }

// CountEdits counts the digests that targets hold.
func CountEdits(targets []api.CorrectionTarget) (n int) {
	for _, t := range targets {
		n += 1 + len(t.Objects)
	}
	return n
}

// PutCorrection adds a correction beside the recent ones, which their agents may not have seen yet.
func PutCorrection(o metav1.Object, r api.ActionRequest) {
	list := specOf(o).requests
	kept := map[string]bool{}
	edits := CountEdits(r.Correction.Targets)
	for _, old := range slices.Backward(*list) {
		if IsCorrection(old) {
			edits += CountEdits(old.Correction.Targets)
			if len(kept)+1 < MaxCorrections && edits <= MaxEdits && !IsExpired(old, r.At.Time) {
				kept[old.Correction.ID] = true
			}
		}
	}
	Remove(o, func(old api.ActionRequest) bool { return IsCorrection(old) && !kept[old.Correction.ID] })
	*list = append(*list, r)
}

// Deployment names a bundle on a cluster. Without a hub the cluster is empty.
type Deployment struct{ Bundle, Cluster string }

// Corrections splits the corrections among requests by deployment, oldest first. Each part has one target.
func Corrections(requests []api.ActionRequest) map[Deployment][]api.ActionRequest {
	all := slices.DeleteFunc(slices.Clone(requests), func(r api.ActionRequest) bool { return !IsCorrection(r) })
	parts := map[Deployment][]api.ActionRequest{}
	for _, r := range all[max(0, len(all)-MaxCorrections):] {
		for _, t := range r.Correction.Targets {
			part := r
			part.Correction = &api.Correction{ID: r.Correction.ID, Targets: []api.CorrectionTarget{t}}
			d := Deployment{Bundle: t.Bundle, Cluster: t.Cluster}
			parts[d] = append(parts[d], part)
		}
	}
	return parts
}

// Relayed returns the corrections that a hub has passed on to a deployment.
func Relayed(d *api.BundleDeployment) []api.ActionRequest {
	var requests []api.ActionRequest
	if json.Unmarshal([]byte(d.Annotations[api.CorrectionsAnnotation]), &requests) != nil {
		return nil
	}
	return Corrections(requests)[Deployment{Bundle: d.Spec.Bundle, Cluster: d.Spec.Cluster}]
}
