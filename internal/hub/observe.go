package hub

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

var (
	bundleClusters  = prometheus.NewDesc("plumbline_hub_bundle_clusters", "Clusters of a bundle, by the bundle's state there.", []string{"bundle", "state"}, nil)
	driftedClusters = prometheus.NewDesc("plumbline_hub_bundle_clusters_drifted", "Clusters on which a bundle has drift, whatever its state there.", []string{"bundle"}, nil)
	waitingClusters = prometheus.NewDesc("plumbline_hub_bundle_clusters_awaiting_dependency", "Clusters on which a bundle is ErrApplied only because it waits for a dependency.", []string{"bundle"}, nil)
	rolloutPhase    = prometheus.NewDesc("plumbline_hub_rollout_phase", "1 for the phase that a bundle's rollout is in.", []string{"bundle", "phase"}, nil)
	clusterStates   = prometheus.NewDesc("plumbline_hub_clusters", "Clusters, by their worst state.", []string{"workspace", "state"}, nil)
)

// observer turns the statuses of Bundles and Clusters into metrics and events. Only the leader has
// one, so that two replicas count nothing twice.
type observer struct{ *Hub }

type notice struct {
	about corev1.ObjectReference
	status.Event
}

func (h *Hub) addObserver(mgr manager.Manager) error {
	writer, err := kube.NewClient(h.REST)
	if err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := h.Metrics.Register(observer{h}); err != nil {
			return err
		}
		defer h.Metrics.Unregister(observer{h})
		h.Metrics.ShowHolds("", h.holds)
		defer h.Metrics.ShowHolds("", nil)
		notices := make(chan notice, 100)
		recorder := status.Recorder{Log: h.Log}
		for kind, object := range map[string]client.Object{"Bundle": &api.Bundle{}, "Cluster": &api.Cluster{}} {
			if kind == "Cluster" && h.Shard != "" {
				continue
			}
			informer, err := mgr.GetCache().GetInformer(ctx, object)
			if err == nil {
				_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
					if b, ok := after.(*api.Bundle); !ok || b.Status.Shard == h.Shard {
						offer(notices, kind, before, after.(client.Object))
					}
				}})
			}
			if err != nil {
				return err
			}
		}
		for {
			select {
			case <-ctx.Done():
				return nil
			case n := <-notices:
				recorder.Record(ctx, writer, func() corev1.ObjectReference { return n.about }, n.Event)
			}
		}
	}))
}

// offer drops an event when too many are waiting, as when a whole fleet falls silent. The status still tells.
func offer(notices chan<- notice, kind string, before any, after client.Object) {
	if event := eventOf(before, after); event.Reason != "" {
		about := corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kind, Namespace: after.GetNamespace(), Name: after.GetName(), UID: after.GetUID()}
		select {
		case notices <- notice{about, event}:
		default:
		}
	}
}

func eventOf(before, after any) status.Event {
	switch now := after.(type) {
	case *api.Bundle:
		r, old := now.Status.Rollout, before.(*api.Bundle).Status.Rollout
		if r.Phase == "" || r.Phase == old.Phase && r.Commit == old.Commit {
			break
		}
		note := "commit " + status.Abbreviate(r.Commit)
		if r.WaitingFor != "" {
			note += ", waiting for " + r.WaitingFor
		}
		return status.Event{Reason: "Rollout" + string(r.Phase), Note: note, Warning: r.Phase != api.Complete && r.Phase != api.Progressing && r.Phase != api.Held}
	case *api.Cluster:
		was, is := meta.IsStatusConditionTrue(before.(*api.Cluster).Status.Conditions, api.ConditionOnline), meta.IsStatusConditionTrue(now.Status.Conditions, api.ConditionOnline)
		if is && !was {
			return status.Event{Reason: "Online", Note: "the agent is in touch"}
		} else if was && !is {
			return status.Event{Reason: "Offline", Note: now.Status.Display.Message, Warning: true}
		}
	}
	return status.Event{}
}

// Describe implements prometheus.Collector.
func (observer) Describe(out chan<- *prometheus.Desc) {
	out <- bundleClusters
	out <- driftedClusters
	out <- waitingClusters
	out <- rolloutPhase
	out <- clusterStates
}

// Collect implements prometheus.Collector. It reads only the cache.
func (o observer) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var bundles api.BundleList
	var clusters api.ClusterList
	for _, list := range []client.ObjectList{&bundles, &clusters} {
		if err := o.client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			out <- prometheus.NewInvalidMetric(clusterStates, err)
			return
		}
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, b := range bundles.Items {
		if b.Status.Shard != o.Shard {
			continue
		}
		name, s := b.Namespace+"/"+b.Name, b.Status.Summary
		for state, count := range map[api.State]int{
			api.Ready: s.Ready, api.NotReady: s.NotReady, api.Pending: s.Pending, api.OutOfSync: s.OutOfSync,
			api.Offline: s.Offline, api.Modified: s.Modified, api.WaitApplied: s.WaitApplied, api.ErrApplied: s.ErrApplied,
		} {
			gauge(bundleClusters, count, name, string(state))
		}
		gauge(driftedClusters, s.Drifted, name)
		gauge(waitingClusters, s.AwaitingDependency, name)
		if phase := b.Status.Rollout.Phase; phase != "" {
			gauge(rolloutPhase, 1, name, string(phase))
		}
	}
	if o.Shard != "" {
		return
	}
	counts := map[[2]string]int{}
	for _, c := range clusters.Items {
		counts[[2]string{c.Namespace, cmp.Or(c.Status.Display.State, api.WaitCheckIn)}]++
	}
	for labels, count := range counts {
		gauge(clusterStates, count, labels[:]...)
	}
}
