package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// The cache's indexes of BundleDeployments. Each holds a workspace and a name.
const (
	byBundle = "bundle"
	byRepo   = "repo"
	// byLeftovers is byRepo for only the deployments that have leftovers.
	byLeftovers = "leftovers"
)

// slim drops from a cached deployment what no decision and no sum needs, which is most of it.
// The hub therefore never updates a deployment's status as a whole.
func slim(obj any) (any, error) {
	if d, ok := obj.(*api.BundleDeployment); ok {
		s := &d.Status
		d.ManagedFields, s.Resources, s.History, s.AddedStatus, s.IgnoredStatus, s.Warnings = nil, nil, nil, nil, nil, nil
		s.Edits, s.Hooks, s.Corrections = api.Edits{All: s.Edits.All}, nil, nil
		if !s.Removed && !slices.ContainsFunc(s.RetainedStatus, isWaiting) {
			s.RetainedStatus = nil
		}
	}
	return obj, nil
}

func indexDeployments(ctx context.Context, mgr manager.Manager) error {
	for index, keyOf := range map[string]func(context.Context, client.Object) []key{byBundle: bundleOfDeployment, byRepo: repoOfDeployment, byLeftovers: repoOfLeftovers} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &api.BundleDeployment{}, index, func(obj client.Object) (values []string) {
			for _, k := range keyOf(ctx, obj) {
				values = append(values, k.String())
			}
			return values
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func bundleOfDeployment(_ context.Context, obj client.Object) []key {
	return []key{{Namespace: obj.GetLabels()[api.WorkspaceLabel], Name: obj.(*api.BundleDeployment).Spec.Bundle}}
}

func repoOfDeployment(_ context.Context, obj client.Object) []key {
	return []key{{Namespace: obj.GetLabels()[api.WorkspaceLabel], Name: obj.(*api.BundleDeployment).Spec.Repo}}
}

func clusterOfDeployment(_ context.Context, obj client.Object) []key {
	return []key{{Namespace: obj.GetLabels()[api.WorkspaceLabel], Name: obj.(*api.BundleDeployment).Spec.Cluster}}
}

// deployments returns BundleDeployments that belong to the cache.
func (h *Hub) deployments(ctx context.Context, which client.ListOption) ([]api.BundleDeployment, error) {
	var list api.BundleDeploymentList
	err := h.client.List(ctx, &list, which, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// ledger is one bundle's deployments. A grant that the cache does not show yet must count against
// the budget, so the ledger remembers its own writes, and reads again those with an unknown outcome.
type ledger struct {
	// written holds, by namespace, what the cache has not caught up with. nil means that a write failed.
	written map[string]*api.BundleDeployment
	// carried holds, by namespace, when the grant was issued whose carriers have been written.
	carried map[string]metav1.MicroTime
	// loaded holds the namespaces of the last load.
	loaded []string
	// strays is set if another hub may have deployments of the bundle.
	strays bool
}

var errStrays = errors.New("a BundleDeployment belongs to another shard")

func inTheWay(d *api.BundleDeployment) error {
	return fmt.Errorf("BundleDeployment %s is in the way; if it holds no grant, delete it", client.ObjectKeyFromObject(d))
}

// labelsOfBundle returns the labels by which a bundle's deployments are found, whatever their shard.
func labelsOfBundle(bundle key) labels.Set {
	return labels.Set{api.WorkspaceLabel: bundle.Namespace, api.BundleLabel: object.LabelValue(bundle.Name)}
}

// load returns the bundle's deployments by namespace.
func (l *ledger) load(ctx context.Context, h *Hub, bundle key) (map[string]*api.BundleDeployment, error) {
	cached, err := h.deployments(ctx, client.MatchingFields{byBundle: bundle.String()})
	if err != nil {
		return nil, err
	}
	all := make(map[string]*api.BundleDeployment, len(cached))
	for i := range cached {
		all[cached[i].Namespace] = &cached[i]
	}
	for _, namespace := range l.loaded { // The cache takes another shard's label for a deletion.
		if _, doubted := l.written[namespace]; all[namespace] == nil && !doubted {
			l.written[namespace] = nil
		}
	}
	for namespace, ours := range maps.Clone(l.written) {
		theirs := all[namespace]
		// A mark raises no generation, so only the API server can tell which of two is the newer.
		if ours != nil && theirs != nil && theirs.UID == ours.UID && !differInMarkOnly(ours, theirs) {
			if theirs.Generation >= ours.Generation {
				delete(l.written, namespace)
			} else {
				all[namespace] = ours
			}
			continue
		}
		fresh := &api.BundleDeployment{}
		switch err := h.server.Get(ctx, key{Namespace: namespace, Name: bundle.Name}, fresh); {
		case apierrors.IsNotFound(err):
			delete(l.written, namespace)
			delete(all, namespace)
		case err != nil:
			return nil, err
		case fresh.Labels[api.ShardLabel] != h.Shard:
			delete(l.written, namespace)
			l.loaded = slices.DeleteFunc(l.loaded, func(other string) bool { return other == namespace })
			if l.strays = labelsOfBundle(bundle).AsSelector().Matches(labels.Set(fresh.Labels)); l.strays {
				return nil, errStrays
			}
			return nil, inTheWay(fresh)
		default:
			l.written[namespace], all[namespace] = fresh, fresh
		}
	}
	maps.DeleteFunc(all, func(_ string, d *api.BundleDeployment) bool { return d.Spec.Grant == nil })
	l.loaded = slices.Collect(maps.Keys(all))
	return all, nil
}

func differInMarkOnly(a, b *api.BundleDeployment) bool {
	return a.Generation == b.Generation && (markOf(a) != markOf(b) || explanationOf(a) != explanationOf(b))
}

// change is a write to a deployment. existing is nil if the cluster has none of the bundle, and grant is nil if only the mark changes.
type change struct {
	cluster  member
	existing *api.BundleDeployment
	grant    *api.Grant
	heldBack mark
	// because is the explanation of the mark.
	because string
	// missed, unless it is zero, replaces the deployment's note of the last revision that it missed.
	missed time.Time
}

// result returns the deployment as the change leaves it.
func (c change) result(b *api.Bundle, shard string) *api.BundleDeployment {
	d := &api.BundleDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: c.cluster.Status.Namespace, Name: b.Name}}
	if c.existing != nil {
		d = c.marked().DeepCopy()
	}
	if c.grant == nil {
		return d
	}
	d.Spec = api.BundleDeploymentSpec{Repo: b.Spec.Repo, Bundle: b.Name, Cluster: c.cluster.Name, Grant: c.grant}
	if !c.missed.IsZero() {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, api.MissedAnnotation, c.missed.UTC().Format(time.RFC3339Nano))
	}
	d.Labels = labels.Merge(d.Labels, labels.Set{
		api.WorkspaceLabel: b.Namespace, api.RepoLabel: object.LabelValue(b.Spec.Repo),
		api.BundleLabel: object.LabelValue(b.Name), api.ClusterLabel: object.LabelValue(c.cluster.Name),
	})
	if shard != "" {
		d.Labels[api.ShardLabel] = shard
	}
	return d
}

// send writes one change. A grant fails if the agent has reported since, because the decision may then be another.
func (c change) send(ctx context.Context, h *Hub, b *api.Bundle) (*api.BundleDeployment, error) {
	d := c.result(b, h.Shard)
	if c.grant == nil {
		return d, h.client.Patch(ctx, d, client.MergeFrom(c.existing))
	}
	if c.existing == nil {
		err := h.client.Create(ctx, d)
		if apierrors.IsAlreadyExists(err) { // Unlike a cache that is behind, this may last.
			err = inTheWay(d)
		}
		return d, err
	}
	if err := h.dropCarriers(ctx, c.existing, c.grant); err != nil {
		return nil, err
	}
	before := c.existing.Spec
	// After a restart, only the grant tells that credentials were shared. So they go first.
	if needsCredentials(c.existing) && (!c.grant.Source.ShareCredentials || before.Repo != b.Spec.Repo) {
		if err := client.IgnoreNotFound(h.client.Delete(ctx, sharedSecret(d.Namespace, before.Repo))); err != nil {
			return nil, err
		}
	}
	return d, h.client.Update(ctx, d)
}

// write sends the changes, and returns the first failure.
func (l *ledger) write(ctx context.Context, h *Hub, b *api.Bundle, changes []change) error {
	results := make([]*api.BundleDeployment, len(changes))
	err := h.inParallel(ctx, len(changes), func(i int) error {
		d, err := changes[i].send(ctx, h, b)
		if err == nil {
			results[i] = d
		}
		if changes[i].existing != nil {
			return client.IgnoreNotFound(err) // Its deletion brings another pass.
		}
		return err
	})
	for i, c := range changes {
		l.written[c.cluster.Status.Namespace] = results[i]
	}
	return err
}

// part returns how a deployment counts in a sum.
func part(d *api.BundleDeployment, online bool) api.NonReadyResource {
	p := lastVerdict(d)
	switch {
	case !online:
		p.BundleState, p.Reason, p.Message = api.Offline, api.WaitOnline, ""
		if last := lastState(d.Status); last != "" {
			p.Message = "it was last " + string(last)
		}
	case !reported(d):
		return api.NonReadyResource{Name: p.Name, Cluster: p.Cluster, BundleState: api.WaitApplied, Reason: api.WaitApply, Commit: d.Spec.Grant.Commit}
	}
	return p
}

// lastVerdict returns how a deployment counts if its status is current.
func lastVerdict(d *api.BundleDeployment) api.NonReadyResource {
	s := status.Of(d)
	reason := status.BriefOf(d.Status).Reason // It goes with the state, which a mark changes only if the agent has no reason.
	if reason == "" && status.IsHeldBack(d) {
		reason = status.HoldbackOf(d).Reason
	}
	return api.NonReadyResource{
		Name: d.Spec.Bundle, Cluster: d.Spec.Cluster, BundleState: s.State, Reason: reason, Commit: s.Commit, Message: s.Message,
		ModifiedStatus: s.ModifiedStatus, MoreModified: s.Omitted.Modified, NonReadyStatus: s.NonReadyStatus, Edits: s.Edits.All,
	}
}

func lastState(s api.BundleDeploymentStatus) api.State {
	if s.State == api.Offline {
		return s.LastState
	}
	return s.State
}

// removed reports whether a deployment's agent has confirmed the removal. A paused agent deletes
// nothing, so its word counts only after the pause: without the grant it could never finish.
func removed(d *api.BundleDeployment) bool {
	return d.Spec.Grant.Remove && !d.Spec.Grant.Paused && d.Status.Removed && reported(d)
}

func isWaiting(r api.RetainedStatus) bool { return r.Waiting }

// reported reports whether a deployment's status is a verdict about its present grant.
func reported(d *api.BundleDeployment) bool {
	return d.Status.ObservedGeneration == d.Generation && d.Status.State != api.Offline
}
