package hub

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// groupSums sums up each ClusterGroup's clusters.
type groupSums struct {
	*Hub
	pace pace[api.ClusterGroupStatus]
}

func groupNews(s api.ClusterGroupStatus) api.ClusterGroupStatus {
	return api.ClusterGroupStatus{ObservedGeneration: s.ObservedGeneration, Display: api.Display{State: s.Display.State}}
}

func (h *Hub) addGroups(mgr manager.Manager) error {
	r := &groupSums{Hub: h, pace: pace[api.ClusterGroupStatus]{perCluster: sumRest, news: groupNews}}
	return newController(mgr, "groups", 2).For(&api.ClusterGroup{}).
		Watches(&api.Cluster{}, affects(func(ctx context.Context, cluster client.Object) []key {
			return h.keysIn(ctx, &api.ClusterGroupList{}, cluster.GetNamespace())
		})).
		Complete(reconciler(r.sumGroup))
}

func (h *groupSums) sumGroup(ctx context.Context, k key) (time.Duration, error) {
	group := &api.ClusterGroup{}
	if found, err := h.get(ctx, k, group); !found {
		h.pace.until.drop(k)
		return 0, err
	}
	f, err := h.fleetOf(ctx, k.Namespace)
	if err != nil {
		return 0, err
	}
	s := api.ClusterGroupStatus{ObservedGeneration: group.Generation}
	var sum status.Sum
	ready, silent := 0, ""
	for _, m := range f.members {
		if !slices.ContainsFunc(m.description.Groups, func(g api.GroupDescription) bool { return g.Name == k.Name }) {
			continue
		}
		s.ClusterCount++
		if sum.Merge(m.Status.Summary); meta.IsStatusConditionTrue(m.Status.Conditions, api.ConditionReady) {
			ready++
		} else if _, online := m.online(); !online && silent == "" {
			silent = m.Name
		}
	}
	s.Summary = sum.Summary()
	worst := status.Worst(s.Summary)
	if _, err := selectorOf(group); err != nil {
		worst = status.Brief{State: api.ErrApplied, Message: status.Text("selector: " + err.Error())}
	} else if worst.State == api.Ready && silent != "" {
		worst = status.Brief{State: api.Offline, Message: "cluster " + silent + " is not in touch"}
	}
	s.Display = api.Display{
		ReadyClusters: status.Ratio(ready, s.ClusterCount), ReadyBundles: status.Ratio(s.Summary.Ready, s.Summary.DesiredReady),
		State: string(worst.State), Message: worst.Message,
	}
	s.Conditions = status.Stamp([]metav1.Condition{worst.ReadyCondition()}, group.Status.Conditions, group.Generation)
	rest, err := h.pace.set(ctx, h.Hub, group, &group.Status, s)
	return rest, client.IgnoreNotFound(err)
}
