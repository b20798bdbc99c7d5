package hub

import (
	"bytes"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// authorityCheck is the time between two looks at the listener's authority.
const authorityCheck = 10 * time.Second

var errNoListener = errors.New("the hub serves no artifacts; start it with --artifact-url, or set artifacts.url in its chart")

// artifactEndpoint says where agents get this hub's artifacts.
func (h *Hub) artifactEndpoint() (registry.Endpoint, error) {
	if h.Registry == nil {
		return registry.Endpoint{}, errNoListener
	}
	return h.Registry.Endpoint(), nil
}

// everyReplica is work that needs no Lease. It starts once the cache is filled.
type everyReplica struct{ manager.RunnableFunc }

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (everyReplica) NeedLeaderElection() bool { return false }

// addArtifactServer has every replica serve artifacts, because a Service sends agents to any of them.
func (p *poller) addArtifactServer(mgr manager.Manager) error {
	if p.Registry == nil {
		return nil
	}
	serve := func(ctx context.Context) error {
		p.Registry.Serve(p.newGrantedContent(&repacker{poller: p, life: ctx, failures: cache.NewExpiring()}))
		return nil
	}
	// Until a replica leads, no poll frees what repacking has read.
	tidy := func(ctx context.Context, k key) (time.Duration, error) {
		select {
		case <-mgr.Elected():
			return 0, nil
		default:
		}
		if repo, err := p.servedRepo(ctx, k); repo != nil || err != nil {
			return 0, err
		}
		return 0, p.forget(k)
	}
	return errors.Join(
		mgr.Add(everyReplica{serve}),
		mgr.Add(manager.RunnableFunc(p.followAuthority)),
		builder.ControllerManagedBy(mgr).Named("standby").WithOptions(controller.Options{NeedLeaderElection: new(false)}).
			For(&api.GitRepo{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).Complete(reconciler(tidy)),
	)
}

// followAuthority has the grants renewed when a new certificate comes from another authority.
func (h *Hub) followAuthority(ctx context.Context) error {
	last := h.Registry.Endpoint().CABundle
	for kube.Sleep(ctx, authorityCheck) == nil {
		if now := h.Registry.Endpoint().CABundle; !bytes.Equal(now, last) {
			last = now
			h.Log.Info("the authority for artifacts has changed")
			for _, bundle := range h.keysIn(ctx, &api.BundleList{}, "") {
				h.looks.bundles.ring(bundle)
			}
		}
	}
	return nil
}
