package hub

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/history"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const (
	// archiveGather is how long the first new entry waits for those of other clusters.
	archiveGather = 500 * time.Millisecond
	// archiveRest is the least time between two writes of one bundle's history. A large fleet adds to it.
	archiveRest = time.Second
)

// archive copies the logs in the agents' reports into Histories, in the namespace of the GitRepo.
// The clusters of a bundle share those objects, so a rollout costs far fewer writes than it has clusters.
type archive struct {
	*Hub
	store history.Store
	// copied holds, by deployment, the time of the newest entry that is stored.
	copied table[time.Time]
	// resting holds, by bundle, when its history may be written again.
	resting table[time.Time]
	// refused is set for a bundle whose history cannot be written, for want of the right or the definition.
	refused table[bool]
}

func (h *Hub) addArchive(mgr manager.Manager) error {
	writer, err := kube.NewClient(h.REST)
	if err != nil {
		return err
	}
	a := &archive{Hub: h, store: history.Store{Client: writer}}
	h.archive = a
	pending := predicate.NewPredicateFuncs(func(d client.Object) bool { return a.lacks(d.(*api.BundleDeployment)) })
	pending.DeleteFunc = func(e event.DeleteEvent) bool {
		a.copied.drop(client.ObjectKeyFromObject(e.Object))
		return false
	}
	soon := affectsAfter(func(client.Object) time.Duration { return archiveGather }, bundleOfDeployment)
	err = newController(mgr, "archive", 2).Watches(&api.BundleDeployment{}, soon, builder.WithPredicates(pending)).Complete(reconciler(a.reconcile))
	return errors.Join(err, a.addRequests(mgr))
}

func (a *archive) lacks(d *api.BundleDeployment) bool {
	newest := history.Newest(d.Status.Log)
	return d.Spec.Grant != nil && !newest.IsZero() && !newest.Equal(a.copied.get(client.ObjectKeyFromObject(d)))
}

// awaits reports whether a deployment has to stay until its log is copied.
func (a *archive) awaits(ctx context.Context, d *api.BundleDeployment) bool {
	return a.lacks(d) && !a.refused.get(bundleOfDeployment(ctx, d)[0])
}

func (a *archive) reconcile(ctx context.Context, k key) (time.Duration, error) {
	if wait := time.Until(a.resting.get(k)); wait > 0 {
		return wait, nil
	}
	all, err := a.deployments(ctx, client.MatchingFields{byBundle: k.String()})
	if err != nil {
		return 0, err
	}
	present, byRepo := map[string]bool{}, map[string][]*api.BundleDeployment{}
	for i := range all {
		d := &all[i]
		present[d.Spec.Cluster] = true
		if a.lacks(d) {
			byRepo[d.Spec.Repo] = append(byRepo[d.Spec.Repo], d)
		}
	}
	if len(byRepo) == 0 {
		a.resting.drop(k)
		return 0, nil
	}
	for repo, deployments := range byRepo {
		pages := history.Key{Namespace: k.Namespace, Content: history.Reported, Repo: repo, Bundle: k.Name}
		err = errors.Join(err, a.copyLogs(ctx, pages, deployments, present))
	}
	if apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
		a.refused.set(k, true)
	} else {
		a.refused.drop(k)
	}
	rest := archiveRest + a.rest(k.Namespace, clusterRest)
	a.resting.set(k, time.Now().Add(rest))
	return rest, err
}

func (a *archive) copyLogs(ctx context.Context, pages history.Key, deployments []*api.BundleDeployment, present map[string]bool) error {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(api.GroupVersion.WithKind("HistoryList"))
	if err := a.server.List(ctx, &list, client.InNamespace(pages.Namespace), client.MatchingLabels(pages.Selector())); err != nil {
		return err
	}
	commits, err := a.commitsOf(ctx, pages)
	if err != nil {
		return err
	}
	for page, members := range paginate(pages, list.Items, deployments) {
		created, err := a.store.Update(ctx, page, func(h *api.History) { copyInto(h, members, commits, present, time.Now()) })
		if err != nil {
			return err
		}
		for _, d := range members {
			a.copied.set(client.ObjectKeyFromObject(d), history.Newest(d.Status.Log))
		}
		if created {
			a.deleteExpired(ctx, pages.Namespace)
		}
	}
	return nil
}

// paginate gives each deployment the page that has its cluster's log, or else the first with room.
func paginate(pages history.Key, stored []metav1.PartialObjectMetadata, deployments []*api.BundleDeployment) map[history.Key][]*api.BundleDeployment {
	labelsOf := map[string]map[string]string{}
	for _, h := range stored {
		labelsOf[h.Name] = h.Labels
	}
	// An expired page leaves a gap in the numbers, so the search for the others goes on past some.
	const longestGap = 1000
	var keys []history.Key
	var sizes []int
	home := map[string]int{}
	for found := 0; found < len(stored) && len(keys) < len(stored)+longestGap; {
		pages.Part = strconv.Itoa(len(keys))
		labels, exists := labelsOf[pages.Name()]
		if exists {
			found++
		}
		for label := range labels {
			home[label] = len(keys)
		}
		keys = append(keys, pages)
		sizes = append(sizes, history.CountClusters(labels))
	}
	members := map[history.Key][]*api.BundleDeployment{}
	for _, d := range deployments {
		i, placed := home[history.ClusterLabel(d.Spec.Cluster)]
		if !placed {
			if i = slices.IndexFunc(sizes, func(n int) bool { return n < history.PageSize }); i < 0 {
				i = len(keys)
				pages.Part = strconv.Itoa(i)
				keys = append(keys, pages)
				sizes = append(sizes, 0)
			}
			sizes[i]++
		}
		members[keys[i]] = append(members[keys[i]], d)
	}
	return members
}

// copyInto merges the agents' logs into a page. A commit's author comes from what the hub has read
// itself, so no name in the history is an agent's word. A page that changes loses the expired logs of clusters that have left.
func copyInto(h *api.History, deployments []*api.BundleDeployment, commits map[string]api.Revision, present map[string]bool, now time.Time) {
	changed := false
	for _, d := range deployments {
		reported := history.FromAgent(d.Status.Log)
		for i := range reported.Entries {
			e := &reported.Entries[i]
			revision, known := commits[e.Commit]
			e.Author = revision.Author
			if known {
				e.Subject = revision.Subject
			}
			if g := d.Spec.Grant; g.Remove && g.Commit == e.Commit && e.Event != api.EventDeployed && !revision.Removed {
				e.Author = "" // The bundle is still in git, so a label or a target may have caused its removal.
			}
		}
		log := history.LogOf(h, d.Spec.Cluster)
		before := history.Newest(*log)
		*log = history.Merge(*log, history.FromAgent(reported))
		changed = changed || !history.Newest(*log).Equal(before)
	}
	h.Logs = slices.DeleteFunc(h.Logs, func(l api.ClusterLog) bool {
		return changed && !present[l.Cluster] && now.Sub(history.Newest(l.Log)) > history.Retention
	})
}

// commitsOf describes the commits that the hub knows of a bundle.
func (a *archive) commitsOf(ctx context.Context, pages history.Key) (map[string]api.Revision, error) {
	commits := map[string]api.Revision{}
	if l := a.looks.byRepo.get(key{Namespace: pages.Namespace, Name: pages.Repo}); l != nil && l.head != nil {
		commits[l.head.commit] = api.Revision{CommitInfo: l.head.info}
	}
	var b api.Bundle
	_, err := a.get(ctx, key{Namespace: pages.Namespace, Name: pages.Bundle}, &b)
	for _, revision := range b.Status.History {
		commits[revision.Commit] = revision
	}
	return commits, err
}

// deleteExpired deletes the old history of bundles, repositories and clusters that are gone. After a failure, the next call does.
func (a *archive) deleteExpired(ctx context.Context, namespace string) {
	err := a.store.Expire(ctx, namespace, time.Now(), func(h *api.History) bool {
		var subject client.Object = &api.Bundle{}
		name := h.Bundle
		switch {
		case h.Bundle != "":
		case h.Repo != "":
			subject, name = &api.GitRepo{}, h.Repo
		case len(h.Logs) > 0:
			subject, name = &api.Cluster{}, h.Logs[0].Cluster
		}
		found, err := a.get(ctx, key{Namespace: namespace, Name: name}, subject)
		return !found && err == nil
	})
	if err != nil && ctx.Err() == nil {
		a.Log.Warn("cannot delete expired history", "namespace", namespace, "error", err)
	}
}
