package hub

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// strayRecheck is how often a deployment outside the cache is looked at, because its end brings no event.
const strayRecheck = 5 * time.Second

// sharing hands a GitRepo's credentials to the clusters that deploy it, if the GitRepo says so.
type sharing struct {
	*Hub
	// holders holds, for each GitRepo, the cluster namespaces that may hold a copy.
	holders table[sets.Set[string]]
}

// needsCredentials reports whether a deployment's agent reads the shared copy. A copy is made only
// for such a deployment, so that a hub which restarts knows of every copy.
func needsCredentials(d *api.BundleDeployment) bool {
	return d.Spec.Grant != nil && d.Spec.Grant.Source.ShareCredentials && !removed(d)
}

func (h *Hub) addSharing(mgr manager.Manager) error {
	s := &sharing{Hub: h}
	needs := func(obj client.Object) bool { return needsCredentials(obj.(*api.BundleDeployment)) }
	needChanges := predicate.NewPredicateFuncs(needs)
	needChanges.UpdateFunc = func(e event.UpdateEvent) bool { return needs(e.ObjectOld) != needs(e.ObjectNew) }
	return newController(mgr, "sharing", 2).
		WatchesRawSource(h.looks.sharing.source()).
		Watches(&api.BundleDeployment{}, affects(repoOfDeployment), builder.WithPredicates(needChanges)).
		Complete(reconciler(s.reconcile))
}

func (s *sharing) reconcile(ctx context.Context, k key) (time.Duration, error) {
	repo, err := s.hubRepo(ctx, k)
	if err != nil {
		return 0, err
	}
	deployments, err := s.deployments(ctx, client.MatchingFields{byRepo: k.String()})
	if err != nil {
		return 0, err
	}
	needy := sets.New[string]()
	for i := range deployments {
		if needsCredentials(&deployments[i]) {
			needy.Insert(deployments[i].Namespace)
		}
	}
	holders := needy.Union(s.holders.get(k))
	s.holders.set(k, holders)
	shares := repo != nil && repo.Spec.ShareCredentials
	if !shares {
		needy = nil
	}
	strays, err := s.withdraw(ctx, k, holders.Difference(needy).UnsortedList(), shares)
	if err != nil {
		return 0, err
	}
	holders = needy.Union(strays)
	if s.holders.set(k, holders); len(holders) == 0 {
		s.holders.drop(k)
	}
	var again time.Duration
	if len(strays) > 0 {
		again = strayRecheck
	}
	l := s.looks.current(repo)
	if len(needy) == 0 || l == nil || l.secrets == nil {
		return again, nil // Those of an earlier spec were not meant to be shared. The poller rings once it has read these.
	}
	digest := object.Digest(fmt.Append(nil, repo.Generation, l.secrets.Pack()))
	behind := slices.DeleteFunc(needy.UnsortedList(), func(namespace string) bool { return s.given.get(key{Namespace: namespace, Name: k.Name}) == digest })
	return again, s.inParallel(ctx, len(behind), func(i int) error {
		secret, copied := sharedSecret(behind[i], k.Name), key{Namespace: behind[i], Name: k.Name}
		secret.Data = l.secrets.Pack()
		s.given.set(copied, digest) // First, so that a deletion in between is not forgotten.
		err := s.put(ctx, secret)
		if err != nil {
			s.given.drop(copied)
		}
		return err
	})
}

// withdraw deletes copies, or only forgets them if another hub now serves the GitRepo. While that
// shares them, it keeps and returns those whose deployment has only left the cache, by its shard's label.
func (s *sharing) withdraw(ctx context.Context, repo key, namespaces []string, shares bool) (strays sets.Set[string], err error) {
	if len(namespaces) == 0 {
		return nil, nil
	}
	moved, err := s.movedAway(ctx, repo)
	if err != nil {
		return nil, err
	}
	kept := make([]string, len(namespaces))
	err = s.inParallel(ctx, len(namespaces), func(i int) error {
		if s.given.drop(key{Namespace: namespaces[i], Name: repo.Name}); moved {
			return nil
		}
		if shares {
			var list api.BundleDeploymentList
			err := s.server.List(ctx, &list, client.InNamespace(namespaces[i]), client.MatchingLabels{api.RepoLabel: object.LabelValue(repo.Name)})
			if err != nil || slices.ContainsFunc(list.Items, func(d api.BundleDeployment) bool { return needsCredentials(&d) }) {
				kept[i] = namespaces[i]
				return err
			}
		}
		return client.IgnoreNotFound(s.client.Delete(ctx, sharedSecret(namespaces[i], repo.Name)))
	})
	return sets.New(kept...).Delete(""), err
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
