package hub

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const (
	// longestSilence bounds how long an agent can ask to be waited for.
	longestSilence = 15 * time.Minute
	// reportTime is how long a cluster's sum keeps the last verdict on a bundle that has a new grant.
	// A change that is applied and healthy in that time costs the Cluster no write.
	reportTime = 10 * time.Second
	// maxDescription bounds what a cluster's description adds to each heartbeat.
	maxDescription = 32 << 10
)

// clusters gives each Cluster its namespace, notices silence, and sums its bundles. The hub of a
// shard only adds its part to the sum.
type clusters struct {
	*Hub
	// heard holds each cluster's last heartbeat, and owners the Cluster of each namespace.
	heard  table[lastBeat]
	owners table[key]
	pace   pace[api.ClusterStatus]
	// unshared holds the version of each retained deployment at which its credentials were last taken back.
	unshared table[string]
}

// lastBeat is timed by the hub's clock, because an agent's may be wrong.
type lastBeat struct{ sent, noticed time.Time }

func clusterNews(s api.ClusterStatus) api.ClusterStatus {
	news := api.ClusterStatus{ObservedGeneration: s.ObservedGeneration, Namespace: s.Namespace, Agent: s.Agent}
	if online := meta.FindStatusCondition(s.Conditions, api.ConditionOnline); online != nil {
		news.Conditions = []metav1.Condition{*online}
	}
	return news
}

func (h *Hub) addClusters(mgr manager.Manager) error {
	r := &clusters{Hub: h, pace: pace[api.ClusterStatus]{perCluster: clusterRest, news: clusterNews}}
	all := affects(func(ctx context.Context, repo client.Object) []key {
		return h.keysIn(ctx, &api.ClusterList{}, repo.GetNamespace())
	})
	controller := newController(mgr, "clusters", 4).For(&api.Cluster{}).
		Watches(&api.BundleDeployment{}, affects(clusterOfDeployment)).
		Watches(&api.GitRepo{}, all, builder.WithPredicates(predicate.LabelChangedPredicate{}))
	if h.Shard != "" {
		return controller.Complete(reconciler(r.reconcileShare))
	}
	return controller.
		Watches(&coordinationv1.Lease{}, affects(func(_ context.Context, lease client.Object) []key {
			// An agent can edit its Lease's labels, so they do not say whose it is.
			if owner := r.owners.get(key{Name: lease.GetNamespace()}); owner.Name != "" {
				return []key{owner}
			}
			return nil
		})).
		Complete(reconciler(r.reconcile))
}

func (r *clusters) reconcile(ctx context.Context, k key) (time.Duration, error) {
	cluster, namespace := &api.Cluster{}, namespaceOf(k)
	if found, err := r.get(ctx, k, cluster); !found {
		r.heard.drop(k)
		r.owners.drop(key{Name: namespace})
		r.pace.until.drop(k)
		return 0, err
	}
	if cluster.DeletionTimestamp != nil {
		return 0, r.remove(ctx, cluster)
	}
	if r.owners.set(key{Name: namespace}, k); controllerutil.AddFinalizer(cluster, api.HubFinalizer) {
		return 0, r.client.Update(ctx, cluster)
	}
	lease := &coordinationv1.Lease{}
	found, err := r.get(ctx, key{Namespace: namespace, Name: join.Agent}, lease)
	if err == nil && !found {
		err = r.createAll(ctx, accessOf(k))
	}
	if err != nil {
		return 0, err
	}

	silentAt, online := r.presence(k, cluster, lease)
	if _, was := (member{Cluster: cluster}).online(); was && !online {
		// The silence may be the hub's own: a cache that is behind, or an API server that no agent can reach.
		if err := client.IgnoreNotFound(r.server.Get(ctx, key{Namespace: namespace, Name: join.Agent}, lease)); err != nil {
			r.heard.drop(k)
			return 0, err
		}
		silentAt, online = r.presence(k, cluster, lease)
	}
	s := api.ClusterStatus{ObservedGeneration: cluster.Generation, Namespace: namespace, Agent: api.AgentStatus{Version: cutVersion(lease), Level: levelOf(lease)}}
	if !online && lease.Spec.RenewTime != nil {
		s.Agent.LastSeen = new(metav1.NewTime(lease.Spec.RenewTime.Time).Rfc3339Copy())
	}
	again, err := r.sum(ctx, cluster, s, online, s.Agent.LastSeen != nil)
	if found {
		err = errors.Join(err, r.redescribe(ctx, cluster, lease))
	}
	return sooner(again, until(silentAt)), err
}

// redescribe tells an agent how its cluster is described now, for previews there. The answer to its
// heartbeat carries that. A cluster that is as all its grants say costs no write.
func (r *clusters) redescribe(ctx context.Context, cluster *api.Cluster, lease *coordinationv1.Lease) error {
	var groups api.ClusterGroupList
	if err := r.client.List(ctx, &groups, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	slices.SortFunc(groups.Items, func(a, b api.ClusterGroup) int { return strings.Compare(a.Name, b.Name) })
	selectors, workspace := compileGroups(groups.Items)
	now := newMember(*cluster, groups.Items, selectors, workspace).description
	told, isTold := lease.Annotations[join.ClusterAnnotation]
	if !isTold {
		deployments, err := r.deployments(ctx, client.InNamespace(lease.Namespace))
		if err != nil || isAsGranted(cluster, now, deployments) {
			return err
		}
	}
	text, _ := json.Marshal(now) // It came from JSON.
	if len(text) > maxDescription {
		text = nil // The agent then goes by its newest grant.
	}
	if string(text) == told {
		return nil
	}
	next := lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, join.ClusterAnnotation, string(text))
	return client.IgnoreNotFound(r.client.Patch(ctx, next, client.MergeFrom(lease)))
}

// isAsGranted reports whether all of a cluster's grants are known to describe it as it is now. This hub does not see those of a shard.
func isAsGranted(cluster *api.Cluster, now api.ClusterDescription, deployments []api.BundleDeployment) bool {
	return len(cluster.Status.Shards) == 0 && !slices.ContainsFunc(deployments, func(d api.BundleDeployment) bool {
		return d.Spec.Grant != nil && !equality.Semantic.DeepEqual(d.Spec.Grant.Cluster, now)
	})
}

// reconcileShare takes the agent's presence from the main hub.
func (r *clusters) reconcileShare(ctx context.Context, k key) (time.Duration, error) {
	cluster := &api.Cluster{}
	if found, err := r.get(ctx, k, cluster); !found || cluster.DeletionTimestamp != nil || cluster.Status.Namespace == "" {
		r.pace.until.drop(k)
		return 0, err
	}
	s := api.ClusterStatus{ObservedGeneration: cluster.Status.ObservedGeneration, Namespace: cluster.Status.Namespace, Agent: cluster.Status.Agent}
	_, online := member{Cluster: cluster}.online()
	silent := s.Agent.LastSeen != nil
	if silent { // The main hub may be down, and an agent that is back must not be contradicted.
		lease := &coordinationv1.Lease{}
		if err := client.IgnoreNotFound(r.server.Get(ctx, key{Namespace: s.Namespace, Name: join.Agent}, lease)); err != nil {
			return 0, err
		}
		silent = lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Unix() == s.Agent.LastSeen.Unix()
	}
	return r.sum(ctx, cluster, s, online, silent)
}

// sum completes and writes a cluster's status, and looks after this hub's deployments there.
func (r *clusters) sum(ctx context.Context, cluster *api.Cluster, s api.ClusterStatus, online, silent bool) (again time.Duration, err error) {
	deployments, err := r.deployments(ctx, client.InNamespace(s.Namespace))
	if err != nil {
		return 0, err
	}
	var own status.Sum
	var failures []error
	for i := range deployments {
		d := &deployments[i]
		if d.Spec.Grant == nil {
			continue
		}
		if d.Spec.Grant.HubLevel != grant.Level && !removed(d) {
			failures = append(failures, r.refreshOrphan(ctx, d))
		}
		switch wait := time.Until(d.Spec.Grant.Issued.Add(reportTime)); {
		case isSpent(d) && r.archive.awaits(ctx, d):
			again = sooner(again, archiveGather)
		case isSpent(d):
			failures = append(failures, r.discard(ctx, d, deployments))
		case status.HasLeft(d):
			failures = append(failures, r.retain(ctx, d, deployments))
		case online && !reported(d) && (d.Status.State == api.Ready || d.Status.State == api.OutOfSync) && wait > 0 && wait <= reportTime:
			own.Add(lastVerdict(d))
			again = sooner(again, wait)
		default:
			if own.Add(part(d, online)); silent && d.Status.State != api.Offline {
				failures = append(failures, r.markOffline(ctx, d, s.Agent.LastSeen))
			}
		}
	}
	if err := r.addShare(ctx, &s, cluster, own.Summary(), online); err != nil {
		return 0, err
	}
	describe(&s, cluster, online)
	rest, err := r.pace.set(ctx, r.Hub, cluster, &cluster.Status, s)
	return sooner(again, rest), errors.Join(client.IgnoreNotFound(err), errors.Join(failures...))
}

// refreshOrphan gives this hub's level to a grant that no Bundle looks after. An older hub leaves such grants
// when it deletes a Bundle whose removal waits for an offline cluster. It has allowed that removal in full.
func (r *clusters) refreshOrphan(ctx context.Context, cached *api.BundleDeployment) error {
	b := &api.Bundle{}
	if found, err := r.get(ctx, bundleOfDeployment(ctx, cached)[0], b); err != nil || found && b.Spec.Repo == cached.Spec.Repo {
		return err
	}
	d := cached.DeepCopy()
	d.Spec.Grant.HubLevel = grant.Level
	if d.Spec.Grant.Remove {
		d.Spec.Grant.MayPrune = api.PruneAll
	}
	return client.IgnoreNotFound(r.client.Update(ctx, d))
}

// retain takes back the credentials of a removed deployment that stays. It sends nothing while that does not change.
func (r *clusters) retain(ctx context.Context, d *api.BundleDeployment, all []api.BundleDeployment) error {
	k := client.ObjectKeyFromObject(d)
	if !removed(d) || r.unshared.get(k) == d.ResourceVersion {
		return nil
	}
	err := r.unshare(ctx, d, all)
	if err == nil {
		r.unshared.set(k, d.ResourceVersion)
	}
	return err
}

// discard deletes a deployment that has been removed. Shared credentials that no other needs go
// first, because after a restart only a grant tells of them.
func (r *clusters) discard(ctx context.Context, d *api.BundleDeployment, all []api.BundleDeployment) error {
	r.unshared.drop(client.ObjectKeyFromObject(d))
	if err := r.unshare(ctx, d, all); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, d.DeepCopy(), client.Preconditions{ResourceVersion: &d.ResourceVersion}))
}

// unshare deletes a removed deployment's shared credentials, unless another may need them.
func (r *clusters) unshare(ctx context.Context, d *api.BundleDeployment, all []api.BundleDeployment) error {
	if !d.Spec.Grant.Source.ShareCredentials || slices.ContainsFunc(all, func(other api.BundleDeployment) bool {
		return other.Spec.Repo == d.Spec.Repo && needsCredentials(&other)
	}) {
		return nil
	}
	repo := repoOfDeployment(ctx, d)[0]
	// After a move, the deployments that need them are out of this hub's sight.
	if moved, err := r.movedAway(ctx, repo); moved || err != nil {
		return err
	}
	if err := client.IgnoreNotFound(r.client.Delete(ctx, sharedSecret(d.Namespace, d.Spec.Repo))); err != nil {
		return err
	}
	r.given.drop(key{Namespace: d.Namespace, Name: d.Spec.Repo})
	r.looks.sharing.ring(repo) // A new bundle may need them already.
	return nil
}

func cutVersion(lease *coordinationv1.Lease) string {
	version := lease.Annotations[join.VersionAnnotation]
	return strings.ToValidUTF8(version[:min(len(version), 64)], "")
}

// levelOf returns the protocol level that the present agent states, or 0.
func levelOf(lease *coordinationv1.Lease) int32 {
	text, version, _ := strings.Cut(lease.Annotations[join.LevelAnnotation], " ")
	level, err := strconv.ParseInt(text, 10, 32)
	if err != nil || version != lease.Annotations[join.VersionAnnotation] {
		return 0
	}
	return int32(level)
}

// presence says whether an agent is in touch, and until when it counts as such. A hub that has just
// started gives each agent its full time, so a restart causes no writes. A silent one stays silent.
func (r *clusters) presence(k key, cluster *api.Cluster, lease *coordinationv1.Lease) (silentAt time.Time, online bool) {
	sent := lease.Spec.RenewTime
	if sent == nil || lease.Spec.LeaseDurationSeconds == nil {
		return time.Time{}, false
	}
	last := r.heard.get(k)
	if !last.sent.Equal(sent.Time) {
		if seen := cluster.Status.Agent.LastSeen; last.sent.IsZero() && seen != nil && seen.Unix() == sent.Unix() {
			return time.Time{}, false
		}
		last = lastBeat{sent: sent.Time, noticed: time.Now()}
		r.heard.set(k, last)
	}
	if silentAt = last.noticed.Add(min(time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second, longestSilence)); time.Now().After(silentAt) {
		return time.Time{}, false
	}
	return silentAt, true
}

func describe(s *api.ClusterStatus, cluster *api.Cluster, online bool) {
	worst := status.Worst(s.Summary)
	presence := metav1.Condition{Type: api.ConditionOnline, Status: metav1.ConditionTrue, Reason: "InTouch"}
	switch {
	case online:
	case s.Agent.LastSeen == nil:
		worst = status.Brief{State: api.WaitCheckIn, Message: "no agent has joined; get a token with 'plumbline cluster add'"}
	default:
		worst = status.Brief{State: api.Offline, Message: "the agent was last heard from at " + s.Agent.LastSeen.UTC().Format(time.RFC3339)}
	}
	if !online {
		presence.Status, presence.Reason, presence.Message = metav1.ConditionFalse, string(worst.State), worst.Message
	}
	if _, _, err := rollout.Open(cluster.Spec.MaintenanceWindows, time.Now()); err != nil {
		worst.Message = status.Text("maintenanceWindows: " + err.Error() + "; " + worst.Message)
	}
	s.Display = api.Display{ReadyBundles: status.Ratio(s.Summary.Ready, s.Summary.DesiredReady), State: string(worst.State), Message: worst.Message}
	s.Display.Held = held(cluster)
	s.Conditions = status.Stamp([]metav1.Condition{worst.ReadyCondition(), presence}, cluster.Status.Conditions, cluster.Generation)
}

// markOffline keeps a verdict from being read as current. The agent replaces it when it returns.
func (r *clusters) markOffline(ctx context.Context, cached *api.BundleDeployment, lastSeen *metav1.Time) error {
	d := cached.DeepCopy()
	s := &d.Status
	s.State, s.LastState, s.OfflineSince = api.Offline, s.State, lastSeen
	for _, name := range []string{api.ConditionReady, api.ConditionInSync} {
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: name, Status: metav1.ConditionUnknown, Reason: string(api.Offline), ObservedGeneration: d.Generation})
	}
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, d, client.MergeFromWithOptions(cached, client.MergeFromWithOptimisticLock{})))
}

// remove ends a cluster's access. It tells the agent nothing, so what is deployed there stays.
func (r *clusters) remove(ctx context.Context, cluster *api.Cluster) error {
	if !controllerutil.RemoveFinalizer(cluster, api.HubFinalizer) {
		return nil
	}
	var registrations api.ClusterRegistrationList
	if err := client.IgnoreNotFound(r.server.List(ctx, &registrations, client.InNamespace(cluster.Namespace))); err != nil {
		return err
	}
	for _, registration := range registrations.Items {
		if registration.Spec.Cluster == cluster.Name {
			if err := r.revoke(ctx, &registration); err != nil {
				return err
			}
		}
	}
	if err := r.deleteAll(ctx, accessOf(client.ObjectKeyFromObject(cluster))); err != nil {
		return err
	}
	r.Log.Info("a cluster was removed", "cluster", client.ObjectKeyFromObject(cluster).String())
	return client.IgnoreNotFound(r.client.Update(ctx, cluster))
}
