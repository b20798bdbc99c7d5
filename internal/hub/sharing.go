package hub

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/grant"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// sharing hands a GitRepo's credentials to the clusters that deploy it, if the GitRepo says so.
type sharing struct {
	*Hub
	// given holds, for each GitRepo, a digest of what each cluster namespace is known to hold.
	given table[map[string]string]
}

func (h *Hub) addSharing(mgr manager.Manager) error {
	s := &sharing{Hub: h}
	comesOrGoes := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return newController(mgr, "sharing", 2).
		WatchesRawSource(h.looks.sharing.source()).
		Watches(&api.BundleDeployment{}, affects(repoOfDeployment), builder.WithPredicates(comesOrGoes)).
		Complete(reconciler(s.reconcile))
}

func (s *sharing) reconcile(ctx context.Context, k key) (time.Duration, error) {
	repo, err := s.servedRepo(ctx, k)
	if err != nil {
		return 0, err
	}
	l := s.looks.current(repo)
	shares := repo != nil && repo.Spec.ShareCredentials
	deployments, err := s.deployments(ctx, client.MatchingFields{byRepo: k.String()})
	if err != nil {
		return 0, err
	}
	given := s.given.get(k)
	if given == nil {
		given = map[string]string{}
		s.given.set(k, given)
	}
	deploys := map[string]bool{}
	for _, d := range deployments {
		if _, known := given[d.Namespace]; !known && (shares || d.Spec.Grant != nil && d.Spec.Grant.Source.ShareCredentials) {
			given[d.Namespace] = "unknown"
		}
		deploys[d.Namespace] = true
	}
	for namespace, has := range given {
		secret := sharedSecret(namespace, k.Name)
		if !shares || !deploys[namespace] {
			if err := client.IgnoreNotFound(s.client.Delete(ctx, secret)); err != nil {
				return 0, err
			}
			delete(given, namespace)
			continue
		}
		if l == nil || l.secrets == nil {
			continue // Those of an earlier spec were not meant to be shared. The poller rings once it has read these.
		}
		secret.Data = l.secrets.Pack()
		if digest := kube.Digest(fmt.Append(nil, repo.Generation, secret.Data)); has != digest {
			if err := s.put(ctx, secret); err != nil {
				return 0, err
			}
			given[namespace] = digest
		}
	}
	return 0, nil
}

func sharedSecret(namespace, repo string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: grant.SharedName(repo)}}
}

func (s *sharing) put(ctx context.Context, secret *corev1.Secret) error {
	err := s.client.Update(ctx, secret) // One that changes nothing is not stored.
	if apierrors.IsNotFound(err) {
		return s.client.Create(ctx, secret)
	}
	return err
}
