package hub

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// addCorrections passes the corrections that a Bundle lists on to the deployments that they name. A correction
// changes no grant, so it waits for no rollout and needs no git.
func (h *Hub) addCorrections(mgr manager.Manager) error {
	return newController(mgr, "corrections", 1).
		For(&api.Bundle{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconciler(h.relayCorrections))
}

func (h *Hub) relayCorrections(ctx context.Context, k key) (time.Duration, error) {
	var bundle api.Bundle
	if found, err := h.get(ctx, k, &bundle); !found {
		return 0, err
	}
	recent := slices.DeleteFunc(bundle.Spec.Requests, func(r api.ActionRequest) bool { return request.IsExpired(r, time.Now()) })
	corrections := request.Corrections(recent)
	if len(corrections) == 0 {
		return 0, nil
	}
	deployments, err := h.deployments(ctx, client.MatchingFields{byBundle: k.String()})
	if err != nil {
		return 0, err
	}
	return 0, h.inParallel(ctx, len(deployments), func(i int) error {
		d := &deployments[i]
		asked := corrections[request.Deployment{Bundle: d.Spec.Bundle, Cluster: d.Spec.Cluster}]
		text, err := json.Marshal(asked)
		if err != nil || len(asked) == 0 || d.Annotations[api.CorrectionsAnnotation] == string(text) {
			return err
		}
		marked := d.DeepCopy()
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, api.CorrectionsAnnotation, string(text))
		return client.IgnoreNotFound(h.client.Patch(ctx, marked, client.MergeFrom(d)))
	})
}
