package hub

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/handover"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// addHandovers takes over the GitRepos that people have applied in place of a stopped agent's flags.
func (h *Hub) addHandovers(mgr manager.Manager) error {
	direct, err := kube.NewClient(h.REST)
	if err != nil {
		return err
	}
	cache := kube.NewCache(direct, kube.CacheOptions{})
	edited := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	return newController(mgr, "handovers", 2).For(&api.GitRepo{}, builder.WithPredicates(edited)).
		Complete(reconciler(func(ctx context.Context, k key) (time.Duration, error) {
			repo := &api.GitRepo{}
			if found, err := h.get(ctx, k, repo); !found || repo.Annotations[api.FromFlagsAnnotation] == "" || shardOf(repo) != h.Shard {
				return 0, err
			}
			view := cache.View(func() {})
			defer view.Close()
			outcome, err := handover.Hub.Take(ctx, view, k.Namespace, k.Name)
			if err != nil {
				return 0, err
			}
			outcome.Log(h.Log, k.String())
			switch outcome {
			case handover.Refused:
				return handover.Retry, nil
			case handover.Done: // Nobody keeps that agent's verdicts true any more.
				return 0, status.Board{Namespace: k.Namespace, Repo: k.Name}.Clear(ctx, direct)
			default:
				return 0, nil
			}
		}))
}
