package hub

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// waitShard is a GitRepo's state until the hub of its shard has reported on it.
const waitShard = "WaitShard"

// shardOf returns a GitRepo's shard, which is empty for the main hub.
func shardOf(repo client.Object) string {
	return cmp.Or(repo.GetLabels()[api.ShardLabel], repo.GetLabels()[api.FleetShardLabel])
}

// bundleLabels returns the labels that a GitRepo gives its bundles. They are part of each
// version, so they leave out the shard: a move deploys nothing.
func bundleLabels(repo *api.GitRepo) map[string]string {
	given := maps.Clone(repo.Labels)
	delete(given, api.ShardLabel)
	if delete(given, api.FleetShardLabel); len(given) == 0 {
		return nil // That is what an agent reads from the grant.
	}
	return given
}

// shardSelector adds to a selector that a deployment belongs to this hub, or that it does not.
func (c Config) shardSelector(base labels.Selector, own bool) (labels.Selector, error) {
	operator, values := map[bool]selection.Operator{true: selection.Equals, false: selection.NotEquals}[own], []string{c.Shard}
	if c.Shard == "" {
		operator, values = map[bool]selection.Operator{true: selection.DoesNotExist, false: selection.Exists}[own], nil
	}
	shard, err := labels.NewRequirement(api.ShardLabel, operator, values)
	if err != nil {
		return nil, err
	}
	return base.Add(*shard), nil
}

// owns reports whether a Bundle's deployments are all in this hub's cache, or about to be.
func (h *Hub) owns(b *api.Bundle) bool { return b.Status.Shard == h.Shard && !b.Status.Moving }

// adopt takes a Bundle's deployments over from other hubs by their label alone, so no agent notices.
// The hub that had them can grant nothing more: it checks the Bundle's version before it writes,
// and each update names a deployment's version. It reports false if the GitRepo has moved on.
func (h *Hub) adopt(ctx context.Context, b *api.Bundle, l *ledger) (bool, error) {
	if moved, err := h.movedAway(ctx, key{Namespace: b.Namespace, Name: b.Spec.Repo}); moved || err != nil {
		return false, err
	}
	list, err := h.foreignDeployments(ctx, b)
	if err != nil {
		return false, err
	}
	s := b.Status
	if s.Shard, s.Moving = h.Shard, true; len(list.Items) > 0 {
		if err := setStatus(ctx, h, b, &b.Status, s); err != nil {
			return false, err
		}
		h.Log.Info("taking over a bundle", "bundle", client.ObjectKeyFromObject(b).String(), "deployments", len(list.Items))
	}
	value := "null"
	if h.Shard != "" {
		value = fmt.Sprintf("%q", h.Shard)
	}
	relabel := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, api.ShardLabel, value))
	adopted := make([]*api.BundleDeployment, len(list.Items))
	err = h.inParallel(ctx, len(list.Items), func(i int) error {
		d := &list.Items[i]
		err := h.client.Patch(ctx, d, relabel)
		if err == nil {
			adopted[i] = d
		}
		return client.IgnoreNotFound(err)
	})
	for i := range list.Items {
		l.written[list.Items[i].Namespace] = adopted[i]
	}
	if err != nil {
		return false, err
	}
	s.Moving = false
	return true, setStatus(ctx, h, b, &b.Status, s)
}

// foreignDeployments asks the API server for those of a Bundle's deployments that this hub's cache leaves out.
func (h *Hub) foreignDeployments(ctx context.Context, b *api.Bundle) (list api.BundleDeploymentList, err error) {
	foreign, err := h.shardSelector(labelsOfBundle(client.ObjectKeyFromObject(b)).AsSelector(), false)
	if err == nil {
		err = h.server.List(ctx, &list, client.MatchingLabelsSelector{Selector: foreign})
	}
	return list, err
}

// movedAway asks the API server, because the cache may lose a GitRepo's deployments before it shows the new label.
func (h *Hub) movedAway(ctx context.Context, repo key) (bool, error) {
	fresh := &api.GitRepo{}
	err := h.server.Get(ctx, repo, fresh)
	return err == nil && shardOf(fresh) != h.Shard, client.IgnoreNotFound(err)
}

// awaitShard has the main hub say of another shard's GitRepo that no hub has taken it up.
func (h *Hub) awaitShard(ctx context.Context, repo *api.GitRepo) error {
	shard := shardOf(repo)
	if h.Shard != "" || repo.Status.Shard == shard {
		return nil
	}
	s := *repo.Status.DeepCopy()
	waiting := status.Brief{State: waitShard, Message: fmt.Sprintf("no hub has reported for shard %s; run one with --shard=%[1]s, or remove the label", shard)}
	s.Display.State, s.Display.Message = waitShard, waiting.Message
	s.Conditions = status.Stamp(append(s.Conditions[:0], waiting.ReadyCondition()), repo.Status.Conditions, repo.Generation)
	s.Heartbeats = heartbeat.Hub.Stamp(s, repo.Status, time.Now())
	return client.IgnoreNotFound(setStatus(ctx, h, repo, &repo.Status, s))
}

// addShare sets a cluster's sum from this hub's part and those that the others have left in its status.
// Every hub comes to the same sum, so none undoes another's write.
func (h *Hub) addShare(ctx context.Context, s *api.ClusterStatus, cluster *api.Cluster, own api.Summary, online bool) error {
	parts := slices.Clone(cluster.Status.Shards)
	if len(parts) == 0 && h.Shard == "" {
		s.Summary = own
		return nil
	} else if len(parts) == 0 {
		parts = []api.ShardSummary{{Summary: cluster.Status.Summary}}
	}
	var repos api.GitRepoList
	if err := h.client.List(ctx, &repos, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	inUse := map[string]bool{"": true} // The hub of a shard that is no longer used may be gone.
	for i := range repos.Items {
		inUse[shardOf(&repos.Items[i])] = true
	}
	parts = append(slices.DeleteFunc(parts, func(p api.ShardSummary) bool { return p.Name == h.Shard }), api.ShardSummary{Name: h.Shard, Summary: own})
	parts = slices.DeleteFunc(parts, func(p api.ShardSummary) bool { return !inUse[p.Name] || p.Summary.DesiredReady == 0 })
	slices.SortFunc(parts, func(a, b api.ShardSummary) int { return strings.Compare(a.Name, b.Name) })
	var sum status.Sum
	for _, p := range parts {
		if all := p.Summary.DesiredReady; !online && p.Summary.Offline < all {
			p.Summary = api.Summary{DesiredReady: all, Offline: all}
		}
		if sum.Merge(p.Summary); p.Name != "" {
			s.Shards = parts
		}
	}
	s.Summary = sum.Summary()
	return nil
}
